#include <sluice/server/test_client.hpp>

#include "dispatch/exchange.hpp"
#include "http/method.hpp"
#include "http/target.hpp"
#include "runtime/lifecycle.hpp"

namespace sluice {

namespace {

using namespace detail;

/// A protocol that carries one request, and keeps its answer.
class test_call final : private response_encoder {
public:
    test_call(dispatcher& target, const test_request& asked)
        : target_{&target}, asked_{&asked}, unsent_{asked.body} {}

    response run() {
        async::io_context& context = target_->context();
        context.post([this] { begin(); });
        while (!ended_) {
            context.run();
            context.restart();
        }
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        return std::move(answer_);
    }

private:
    void begin() {
        exchange_ = target_->open();
        request_data& served = exchange_->request;
        // Put the target and headers in one buffer, as `keep_head` moves only the views that point into
        // `head`.
        head_ = asked_->target;
        for (const auto& [name, value] : asked_->headers) {
            head_ += name + value;
        }
        std::string_view rest = served.head = head_;
        const auto take = [&rest](std::size_t size) {
            return std::exchange(rest, rest.substr(size)).substr(0, size);
        };
        served.target_text = take(asked_->target.size());
        for (const auto& [name, value] : asked_->headers) {
            served.fields.push_back({take(name.size()), take(value.size())});
        }
        served.method_name = known_method(asked_->method);
        served.own_peer = {.address = ip_address::parse(asked_->client_address).value_or(ip_address{})};
        served.peer = &served.own_peer;

        if (!split_target(served) || served.method_name.empty()) {
            end(std::make_exception_ptr(std::invalid_argument{"no request can have that method or target"}));
            return;
        }
        exchange_->begin(*this, unsent_.size());
    }

    void want_body() override {
        target_->context().post([this] {
            constexpr std::size_t piece_size = 65'536;
            for (paused_ = false; exchange_ && !paused_ && !unsent_.empty();) {
                const std::string_view piece = unsent_.substr(0, piece_size);
                unsent_.remove_prefix(piece.size());
                exchange_->body.add(piece);
                if (unsent_.empty() && exchange_) {
                    exchange_->body.end();
                }
            }
        });
    }

    void pause_body() override { paused_ = true; }

    void send(response&& answer) override {
        answer_ = std::move(answer);
        const bool streamed = answer_.is_streamed();
        if (streamed || asked_->method == "HEAD") {
            answer_.set_body({});
        }
        if (!streamed) {
            end();
        }
    }

    void send_piece(std::string&& piece) override {
        response_access::body(answer_) += piece;
        if (++pieces_ == asked_->most_pieces) {
            end();
        }
    }

    [[nodiscard]] bool has_room() const noexcept override { return pieces_ < asked_->most_pieces; }

    void end_stream(bool complete) override {
        end(complete ? nullptr
                     : std::make_exception_ptr(std::runtime_error{"the streamed answer was cut off"}));
    }

    void end(std::exception_ptr failure = {}) {
        target_->context().post([this, failure = std::move(failure)] {
            if (!std::exchange(ended_, true)) {
                failure_ = failure;
                exchange_.reset();
                target_->context().stop();
            }
        });
    }

    dispatcher* target_;
    const test_request* asked_;
    std::string head_;
    std::string_view unsent_;
    exchange_handle exchange_;
    response answer_;
    std::exception_ptr failure_;
    std::size_t pieces_ = 0;
    bool paused_ = false;
    bool ended_ = false;
};

}  // namespace

struct test_client::impl {
    /// An app that has not started has no I/O threads, so this starts its executors and runs its main loop.
    impl(app_services& app, bool has_started)
        : own_context{has_started ? std::make_unique<async::io_context>(
                                        async::io_context_options{app.served.log, app.options.clock})
                                  : nullptr},
          context{own_context ? *own_context : app.main_loop},
          target{context, has_started ? app.served : prepared(app), [this] { context.stop(); }} {
        target.pacer() = refusal_pacer{0};  // With a manual clock, a delayed response would never come.
    }

    static const service& prepared(app_services& app) {
        app.prepare();
        app.config.start_executors();
        app.jobs.accept();
        return app.served;
    }

    std::unique_ptr<async::io_context> own_context;
    async::io_context& context;
    dispatcher target;
};

test_client::test_client(app& tested)
    : impl_{std::make_unique<impl>(*tested.services_, tested.life_->has_started())} {}

test_client::~test_client() {
    while (!impl_->target.idle()) {
        impl_->context.run();
        impl_->context.restart();
    }
}

response test_client::send(const test_request& asked) {
    return test_call{impl_->target, asked}.run();
}

}  // namespace sluice
