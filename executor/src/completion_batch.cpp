#include <sluice/executor/detail/completion_batch.hpp>

namespace sluice::detail {

namespace {

using async::detail::queued_job;

queued_job* closed_marker() noexcept {
    struct marker final : queued_job {
        void run() override {}
    };
    static constinit marker only;
    return &only;
}

}  // namespace

completion_batch::completion_batch(async::io_context& loop)
    : loop_{&loop}, held_{closed_marker()}, timer_{loop, [this] { close(); }} {}

bool completion_batch::try_add(queued_job& completion) noexcept {
    if (--unfinished_ == 0) {
        return false;
    }
    for (queued_job* newest = held_; newest != closed_marker();) {
        completion.next = newest;
        if (held_.compare_exchange_weak(newest, &completion)) {
            return true;
        }
    }
    return false;
}

void completion_batch::flush() {
    if (const queued_job* const newest = held_; newest != closed_marker()) {
        if (newest != nullptr) {
            post_all(held_.exchange(nullptr));
        }
    } else if (unfinished_ > 1) {
        timer_.expire_after(max_delay);
        held_ = nullptr;
    }
}

void completion_batch::close() {
    post_all(held_.exchange(closed_marker()));
}

void completion_batch::post_all(queued_job* newest) noexcept {
    for (queued_job* oldest = async::detail::reversed(newest); oldest != nullptr;) {
        loop_->get_scheduler().enqueue(*std::exchange(oldest, oldest->next));
    }
}

}  // namespace sluice::detail
