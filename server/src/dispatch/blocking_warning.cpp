#include "dispatch/blocking_warning.hpp"

#include <fmt/format.h>

namespace sluice::detail {

void warn_of_blocking(const route& culprit, async::duration held, const dispatcher& thread) {
    const async::time_point now = thread.context().recent_now();
    culprit.blocked_at = now;
    culprit.blocked_for = held;
    if (async::time_point next = culprit.next_blocking_warning;
        now >= next &&
        culprit.next_blocking_warning.compare_exchange_strong(next, now + std::chrono::minutes{1})) {
        thread.served().log.warn(
            fmt::format("{} held its I/O thread for {} ms, and other requests had to wait. To make the route "
                        "heavy, give it the option {{.executor = \"default\"}}",
                        culprit.name(), held / std::chrono::milliseconds{1}));
    }
}

}  // namespace sluice::detail
