#pragma once

#include <utility>

#include <sluice/async/detail/deliver.hpp>
#include <sluice/async/task.hpp>

namespace sluice {

namespace detail {
void run_blocking(task<> work);
}

/// Runs a task to its end, for code that is no coroutine: a plain heavy handler, a step, a periodic job or
/// `main`. Inside a request, the task has that request's deadline, cancellation and trace. The thread does
/// nothing else meanwhile, so in a light handler or a coroutine this throws `std::logic_error`.
template <class T>
T sync_wait(task<T> work) {
    async::detail::outcome_of<T> outcome;
    detail::run_blocking(async::detail::deliver(std::move(work), outcome));
    return outcome.take();
}

}  // namespace sluice
