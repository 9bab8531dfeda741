#pragma once

#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include <sluice/async/clock.hpp>

#include "dispatch/processes/launch.hpp"
#include "dispatch/processes/link.hpp"

namespace sluice::detail {

/// The server's handle on one child process. Safe from any thread, except for the links.
class worker_process {
public:
    /// Throws as `launch_worker` does.
    explicit worker_process(const worker_config& told) : worker_process{launch_worker(told)} {}
    ~worker_process() { end(); }
    worker_process(const worker_process&) = delete;
    worker_process& operator=(const worker_process&) = delete;

    /// Kills it and whatever it has started, unless that is done, and waits. Says how it has ended, as in
    /// "crashed with SIGSEGV".
    const std::string& end() noexcept;
    /// Its links do not tell, if a process that it has forked still holds them.
    [[nodiscard]] bool has_exited() const noexcept;
    /// Set by `end`.
    [[nodiscard]] std::stop_token ended() const noexcept { return ended_.get_token(); }

    /// Zero once it has ended.
    [[nodiscard]] std::uint64_t private_bytes() const;
    /// What it has used since the last call. For one thread at a time.
    [[nodiscard]] async::duration take_cpu_time() noexcept;

    const pid_t pid;
    blocking_link jobs;
    descriptor orders;
    descriptor questions;
    const std::shared_ptr<stored_job_signals> signals;

private:
    explicit worker_process(launched_worker started);

    std::optional<clockid_t> cpu_clock_;
    async::duration cpu_time_{};
    mutable std::mutex mutex_;
    std::string ending_;  // Empty until it has been waited for.
    std::stop_source ended_;
};

}  // namespace sluice::detail
