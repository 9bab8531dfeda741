#pragma once

#include <string_view>

#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>

// What concerns the whole process, and so is done only by `app::run`.

namespace sluice::detail {

class executor_set;

/// Raises the soft limit towards the hard one.
void raise_descriptor_limit() noexcept;

/// Sends a state, such as "READY=1", to the service manager that has set `NOTIFY_SOCKET`: see sd_notify(3).
void notify_service_manager(std::string_view state) noexcept;

/// Has the workers pause inside their jobs whenever there is a CPU limit. It belongs to the loop's thread.
class cpu_limit_watch {
public:
    cpu_limit_watch(async::io_context& loop, executor_set& executors);

private:
    async::timer timer_;
};

}  // namespace sluice::detail
