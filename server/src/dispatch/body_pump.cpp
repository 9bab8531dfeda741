#include "dispatch/body_pump.hpp"

#include <stdexcept>

namespace sluice::detail {

namespace {

// After either of these, the connection gets to write and other connections get their turn.
constexpr std::size_t max_bytes_in_a_turn = 65'536;
constexpr std::chrono::microseconds longest_turn{250};

/// Unlike `schedule()`, it resumes within the task's surroundings.
struct next_turn final : async::detail::operation {
    void await_resume() const noexcept {}
    void begin(async::io_context&) override { complete(); }
    void cancel() noexcept override {}
};

}  // namespace

body_pump::body_pump(async::io_context& home, response_encoder* const& client,
                     std::shared_ptr<body_source> source)
    : home_{&home}, client_{&client}, source_{std::move(source)}, silence_{home, [this] { send_filler(); }} {}

task<> body_pump::run() {
    if (source_->file && client().send_file(source_)) {
        co_return;
    }
    const std::stop_token stop = co_await this_stop_token{};
    std::uint64_t sent = 0;
    std::size_t in_this_turn = 0;
    for (async::time_point turn_began = home_->refresh_now(); !stop.stop_requested();) {
        if (!client().has_room()) {
            co_await room_.wait();
            continue;
        }
        put_off_filler();
        body_source::piece piece = co_await source_->next();
        if (async::io_context::try_current() != home_) {
            co_await home_->schedule();
        }
        sent += piece ? piece->size() : 0;
        if (source_->length && (piece ? sent > *source_->length : sent < *source_->length)) {
            throw std::runtime_error{"the body is not as long as its head said"};
        }
        if (!piece) {
            co_return;
        }
        in_this_turn += piece->size() + 1;
        if (!piece->empty()) {
            client().send_piece(std::move(*piece));
        }
        if (in_this_turn >= max_bytes_in_a_turn || home_->refresh_now() - turn_began >= longest_turn) {
            co_await next_turn{};
            in_this_turn = 0;
            turn_began = home_->refresh_now();
        }
    }
    throw cancelled{};
}

response_encoder& body_pump::client() const {
    if (*client_ == nullptr) {
        throw cancelled{};
    }
    return **client_;
}

void body_pump::put_off_filler() {
    if (is_endless() && source_->keep_alive.count() > 0) {
        silence_.expire_after(source_->keep_alive);
    }
}

void body_pump::send_filler() {
    if (*client_ && client().has_room()) {
        client().send_piece(std::string{source_->filler});
    }
    put_off_filler();
}

}  // namespace sluice::detail
