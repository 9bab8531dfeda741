#pragma once

#include <csignal>
#include <initializer_list>
#include <memory>

#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async {

/// Catches signals for as long as it lives. A signal goes to every set that contains it, and gets its default
/// action back when the last such set is destroyed. For its context's thread only. It must outlive its waits,
/// and must not outlive the context.
class signal_set {
public:
    /// Throws `std::system_error` for a signal that cannot be caught.
    signal_set(io_context& context, std::initializer_list<int> signals);
    ~signal_set();
    signal_set(const signal_set&) = delete;
    signal_set& operator=(const signal_set&) = delete;

    /// Gives the number of a signal, or throws `cancelled` on a stop request. Signals that come while
    /// nobody waits are kept, though not their order.
    task<int> next();

private:
    struct impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice::async

namespace sluice {
using async::signal_set;
}  // namespace sluice
