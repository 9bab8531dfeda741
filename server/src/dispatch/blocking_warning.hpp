#pragma once

#include <chrono>

#include "dispatch/dispatcher.hpp"

namespace sluice::detail {

/// Logs at most once a minute for each route.
[[gnu::cold, gnu::noinline]] void warn_of_blocking(const route& culprit, async::duration held,
                                                   const dispatcher& thread);

/// `held` is how long a request has kept the I/O thread without a break. `matched` may be null.
inline void warn_if_blocking(const route* matched, async::duration held, const dispatcher& thread) {
    if (held >= std::chrono::milliseconds{50} && matched && !matched->executor) {
        warn_of_blocking(*matched, held, thread);
    }
}

}  // namespace sluice::detail
