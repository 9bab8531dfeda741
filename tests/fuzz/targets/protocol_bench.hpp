#pragma once

#include <random>

#include <sluice/server/http/body_stream.hpp>
#include <sluice/server/http/stream.hpp>

#include "dispatch/dispatcher.hpp"
#include "targets/target.hpp"
#include "transport/channel.hpp"

namespace sluice::fuzz {

/// A connection that keeps what is sent.
class recorded_channel final : private detail::memory_account, public detail::channel {
public:
    explicit recorded_channel(detail::memory_ledger& ledger) noexcept : memory_account{ledger} {}

    detail::memory_account& memory() noexcept override { return *this; }
    detail::output_queue& output() override { return output_; }
    bool flush() override {
        for (const std::string_view piece : output_.pieces()) {
            sent += closed ? "" : piece;
        }
        output_.clear();
        return !closed;
    }
    bool flush_now() override { return flush(); }
    void flush_later() override { flush(); }
    bool blocked() const noexcept override { return closed; }
    void set_reading(bool) override {}
    void set_timeout(detail::timeout_kind) override {}
    void finish() override {
        flush();
        close();
    }
    void close() noexcept override { closed = true; }
    std::unique_ptr<detail::protocol> replace_protocol(
        std::unique_ptr<detail::protocol> next) noexcept override {
        return next;
    }

    std::string sent;
    bool closed = false;

private:
    std::uint64_t first_payer() const noexcept override { return 1; }
    void evict_for_memory() override { close(); }

    detail::output_queue output_;
};

inline std::string retell(const request& req) {
    std::string text = std::string{req.method()} + ' ' + std::string{req.target()} + ' ' + req.param("rest");
    for (const auto& [name, value] : req.headers()) {
        expect(value.find_first_of(std::string_view{"\r\n\0", 3}) == std::string_view::npos,
               "a value is one line");
        text.append("|").append(name).append("=").append(value);
    }
    return text.append("|").append(req.body());
}

/// A route for each way in which a handler can take a body, and give an answer.
class protocol_bench : routes {
public:
    protocol_bench() {
        scope_ = &served_.routes.top_scope();
        served_.bounds = {.header_bytes = 400, .header_count = 12, .body_bytes = 300};
        served_.errors.catchers.emplace_back([this](const request&) -> response {
            try {
                throw;
            } catch (const broken_property&) {
                broken_ = std::current_exception();
                throw;
            }
        });
        route("GET, POST, PUT", "/echo/{rest...}", retell);
        route("GET, POST", "/later/{rest...}", [](const request& req) -> task<std::string> {
            co_await async::io_context::current().schedule();
            co_return retell(req);
        });
        post("/pieces", [](body_stream body) -> task<std::string> {
            std::string whole;
            for (auto piece = co_await body.next(); piece; piece = co_await body.next()) {
                whole += *piece;
            }
            co_return whole;
        });
        get("/stream", [] {
            return stream([left = 2]() mutable {
                return left-- > 0 ? std::optional<std::string>{"piece"} : std::nullopt;
            });
        });
        served_.routes.freeze();
        dispatcher_.emplace(context_, served_, [] {});
    }

    [[nodiscard]] detail::dispatcher& thread() { return dispatcher_.value(); }

    /// All that the server sends, if the input comes in reads of those sizes and then ends.
    std::string answer(const detail::protocol_factory& make_protocol, std::string_view input,
                       const std::function<std::size_t()>& next_size) {
        recorded_channel wire{dispatcher_->ledger()};
        {
            const std::unique_ptr<detail::protocol> session = make_protocol(wire);
            while (!input.empty() && !wire.closed) {
                // A read of its own, so that a view which outlives it is seen.
                const std::string_view piece = input.substr(0, next_size());
                in_turn([&, read = std::vector<char>(piece.begin(), piece.end())] {
                    session->on_input({read.data(), read.size()});
                });
                input.remove_prefix(piece.size());
            }
            if (!wire.closed) {
                in_turn([&] { session->on_input_end(); });
            }
        }
        in_turn([] {});
        if (broken_) {
            std::rethrow_exception(std::exchange(broken_, nullptr));
        }
        expect(wire.closed, "the end of the input ends the connection");
        expect(dispatcher_->idle(), "no request outlives its connection");
        return std::move(wire.sent);
    }

private:
    template <class Action>
    void in_turn(Action action) {
        context_.post(std::move(action));
        do {
            context_.stop();
            context_.run();
        } while (context_.get_scheduler().pending() > 0);
    }

    detail::service served_{};
    async::io_context context_;
    std::optional<detail::dispatcher> dispatcher_;
    std::exception_ptr broken_;
};

/// Gives sizes for reads, which depend on the input alone.
inline std::function<std::size_t()> random_sizes(std::string_view input) {
    std::minstd_rand sizes{static_cast<std::uint32_t>(std::hash<std::string_view>{}(input))};
    const std::size_t longest = std::size_t{1} << sizes() % 8;
    return [sizes, longest]() mutable { return sizes() % longest + 1; };
}

}  // namespace sluice::fuzz
