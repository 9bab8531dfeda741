#pragma once

#include <cstddef>
#include <string_view>

#include <sys/types.h>

#include <sluice/executor/detail/remote.hpp>

#include "dispatch/processes/link.hpp"

// A worker process is the server's own program, executed again. This is how it is started, and how it finds
// out what it is, before `main`.

namespace sluice::detail {

/// What the server tells a new worker.
struct worker_config {
    /// Which of the program's apps it works for, in the order of their construction.
    std::size_t app = 0;
    std::string_view executor{};
    /// The settings that the app has started with, and those of its last reload, if there was one.
    std::string_view settings{};
    std::string_view reloaded_settings{};
};

/// One side's ends of the links, and the memory that both sides see.
struct worker_ends {
    blocking_link jobs;
    descriptor orders;
    descriptor questions;
    std::shared_ptr<stored_job_signals> signals;
};

struct launched_worker {
    pid_t pid;
    worker_ends ends;
};

/// The process leads a group of its own, so that no signal from a terminal reaches it. It is killed when the
/// calling thread ends. Throws `std::system_error`.
[[nodiscard]] launched_worker launch_worker(const worker_config& told);

/// Null unless this process is a worker.
[[nodiscard]] const worker_config* own_worker_config() noexcept;
/// For a worker, once.
[[nodiscard]] worker_ends take_own_ends();

}  // namespace sluice::detail
