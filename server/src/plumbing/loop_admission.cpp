#include "plumbing/loop_admission.hpp"

namespace sluice::detail {

void loop_admission::leave::operator()(loop_admission* entered) const noexcept {
    if (--entered->entered_ == 0) {
        entered->on_idle_();
    }
}

task<loop_admission::outcome> loop_admission::enter(job_options options) {
    if (!slots_) {
        slots_.emplace(name_, log_).configure(1, max_queue_if_bounded_elsewhere);
    }
    ++entered_;
    std::unique_ptr<loop_admission, leave> entered{this};
    const std::stop_token stop = co_await this_stop_token{};
    auto waiting = slots_->try_acquire(options, [] { return withdrawal::client_left; });
    auto verdict = co_await std::move(waiting);
    if (job_refusal* const why = std::get_if<job_refusal>(&verdict)) {
        co_return std::move(*why);
    }
    auto& held = std::get<slot_pool::slot>(verdict);
    co_await bulk_queue::slice{*bulk_, lane_};
    if (stop.stop_requested()) {
        held.abandon(withdrawal::client_left);
        throw cancelled{};
    }
    co_return place{std::move(entered), std::move(held)};
}

}  // namespace sluice::detail
