#include <sluice/executor/detail/convoy.hpp>

namespace sluice::detail {

namespace {

using async::detail::queued_job;

queued_job* closed_mark() noexcept {
    struct mark final : queued_job {
        void run() override {}
    };
    static constinit mark only;
    return &only;
}

}  // namespace

convoy::convoy(async::io_context& home)
    : home_{&home}, joined_{closed_mark()}, timer_{home, [this] { close(); }} {}

bool convoy::try_join(job& ended) noexcept {
    if (--away_ == 0) {
        return false;
    }
    for (queued_job* newest = joined_; newest != closed_mark();) {
        ended.homecoming_.next = newest;
        if (joined_.compare_exchange_weak(newest, &ended.homecoming_)) {
            return true;
        }
    }
    return false;
}

void convoy::collect() {
    if (const queued_job* const newest = joined_; newest != closed_mark()) {
        if (newest != nullptr) {
            bring_home(joined_.exchange(nullptr));
        }
    } else if (away_ > 1) {
        timer_.expire_after(longest_wait);
        joined_ = nullptr;
    }
}

void convoy::close() {
    bring_home(joined_.exchange(closed_mark()));
}

void convoy::bring_home(queued_job* newest) noexcept {
    queued_job* oldest = nullptr;
    while (newest != nullptr) {
        oldest = std::exchange(newest, std::exchange(newest->next, oldest));
    }
    while (oldest != nullptr) {
        home_->get_scheduler().enqueue(*std::exchange(oldest, oldest->next));
    }
}

}  // namespace sluice::detail
