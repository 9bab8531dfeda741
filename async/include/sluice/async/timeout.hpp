#pragma once

#include <stdexcept>
#include <utility>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/deliver.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async {

/// Thrown by `with_timeout`.
struct timed_out : std::runtime_error {
    timed_out() : std::runtime_error{"the operation timed out"} {}
};

namespace detail {
task<> run_within(task<> work, duration limit);
}

/// Runs `work`, and asks it to stop after `limit`. `work` is always awaited to its end, so it may borrow from
/// the awaiter. If the limit makes `work` throw `cancelled`, this throws `timed_out`. Any other result is
/// passed on, so bytes that were read at the last moment are not lost. Await it inside an `io_context`; it
/// resumes on that context's thread.
template <class T>
task<T> with_timeout(task<T> work, duration limit) {
    detail::outcome_of<T> outcome;
    co_await detail::run_within(detail::deliver(std::move(work), outcome), limit);
    co_return outcome.take();
}

}  // namespace sluice::async

namespace sluice {
using async::timed_out;
using async::with_timeout;
}  // namespace sluice
