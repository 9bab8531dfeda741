#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// Bounds the rate at which one I/O thread refuses requests. Clients that retry at once would otherwise spend
/// the CPU on their own refusals, and leave none for the workers. Beyond the rate, their 503s are delayed. A
/// client that has not been refused within the last second is answered at once.
class refusal_pacer {
public:
    /// A rate of zero delays nothing.
    explicit refusal_pacer(std::uint32_t per_second) noexcept
        : interval_{per_second == 0 ? async::duration{}
                                    : async::duration{std::chrono::seconds{1}} / per_second} {}

    /// When the refusal may be sent. That is no later than `latest`, unless that has passed.
    [[nodiscard]] async::time_point schedule(std::uint64_t client, async::time_point now,
                                             async::time_point latest) noexcept {
        constexpr std::chrono::milliseconds burst{250};
        async::time_point& last = last_refusals_[(client >> 2U) % last_refusals_.size()];
        const bool is_repeat = now - last < std::chrono::seconds{1};
        const async::time_point next = std::max(next_slot_, now - burst) + interval_;
        // Delayed refusals leave in groups, as waking the thread for each would cost more than sending it.
        const async::time_point grouped = std::chrono::floor<group_interval>(std::min(next, latest));
        const async::time_point due = is_repeat ? std::max(now, grouped) : now;
        next_slot_ = std::max(next_slot_, std::min(next, std::max(now, latest)));
        last = due;
        return due;
    }

private:
    using group_interval = std::chrono::duration<std::int64_t, std::ratio<1, 250>>;

    async::duration interval_;
    async::time_point next_slot_;
    std::array<async::time_point, 4096> last_refusals_{};  // By client. Some clients share an entry.
};

}  // namespace sluice::detail
