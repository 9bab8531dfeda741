#pragma once

#include <algorithm>

#include <sluice/async/timer.hpp>

#include "upstream/client/client_host.hpp"

namespace sluice::detail {

/// Says when a pool may begin another TLS handshake. One takes as long as a hundred calls, so a connection
/// for each call that waits would only make more of them wait.
class handshake_pacer final : private due_list::entry {
public:
    /// `on_turn` may begin one, and `ask` again.
    handshake_pacer(client_host& host, async::unique_function<void()> on_turn)
        : host_{&host}, on_turn_{std::move(on_turn)} {}

    void ask() {
        if (!timer_.is_waiting()) {
            timer_.expire_after(std::chrono::microseconds{250});
        }
    }

    /// `in_flight` is how many calls are left.
    void on_answer(std::size_t in_flight) noexcept {
        if (timer_.is_waiting()) {
            in_flight_ = std::max(in_flight_, in_flight + 1);
            ++answers_in_turn_;
            host_->due.add(*this);
        }
    }

private:
    /// If one turn of the loop brings many of the answers, the calls are waiting for this thread.
    void run_due() override {
        is_thread_behind_ =
            is_thread_behind_ || (answers_in_turn_ >= 8 && 4 * answers_in_turn_ >= in_flight_);
        answers_in_turn_ = in_flight_ = 0;
    }
    void close_on_failure() noexcept override {}

    void on_timer() {
        std::exchange(is_thread_behind_, false) || host_->bulk->is_awaited() ? ask() : on_turn_();
    }

    client_host* host_;
    async::unique_function<void()> on_turn_;
    std::size_t answers_in_turn_ = 0;
    std::size_t in_flight_ = 0;
    bool is_thread_behind_ = false;
    async::timer timer_{*host_->loop, [this] { on_timer(); }};
};

}  // namespace sluice::detail
