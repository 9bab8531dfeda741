#pragma once

#include <stop_token>
#include <utility>

#include <sluice/executor/detail/request_context.hpp>

namespace sluice::detail {

/// While it lives, the calling thread is running a plain function for an executor. That function may
/// `sync_wait`, and its task inherits from here.
class blocking_section {
public:
    /// `scope` is null outside a request, and `stop` must outlive this.
    blocking_section(const request_scope* scope, executor* runner, const std::stop_token& stop) noexcept
        : scope{scope}, runner{runner}, stop{&stop}, outer_{std::exchange(innermost, this)} {}
    ~blocking_section() { innermost = outer_; }
    blocking_section(const blocking_section&) = delete;
    blocking_section& operator=(const blocking_section&) = delete;

    static inline constinit thread_local const blocking_section* innermost = nullptr;

    const request_scope* scope;
    executor* runner;
    const std::stop_token* stop;

private:
    const blocking_section* outer_;
};

/// Whether a request of another route is waiting for a worker. It never waits for a lock, and is false then.
[[nodiscard]] bool has_other_route_waiting(const executor& workers, std::uintptr_t route);

/// Runs an event loop on the calling thread until `work` has ended, and throws what that has thrown.
void run_on_this_thread(task<> work, const async::detail::inherited_state& inherited,
                        async::manual_clock* clock);

}  // namespace sluice::detail
