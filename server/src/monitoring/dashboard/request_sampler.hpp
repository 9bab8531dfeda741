#pragma once

#include <array>
#include <atomic>
#include <deque>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/server/snapshot.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail {

/// Keeps some of the latest requests of one sort, so that no route crowds the others out. An I/O thread
/// leaves a request out rather than wait. Safe from any thread.
class request_sampler {
public:
    void offer(exchange& answered, response& answer, async::time_point now);
    /// The newest first.
    [[nodiscard]] std::vector<snapshot::notable_request> latest(async::time_point now) const;

private:
    struct sample {
        async::time_point taken;
        const route* matched;
        snapshot::notable_request noted;
    };

    void drop_one(async::time_point now);

    /// By the route's number.
    std::array<std::atomic<async::time_point>, 61> next_sample_{};
    mutable async::detail::checked_mutex mutex_;
    std::deque<sample> kept_;
};

/// The caller's label, cut to a length that the dashboard can keep.
[[nodiscard]] std::string short_label_of_client(exchange& asked);

}  // namespace sluice::detail
