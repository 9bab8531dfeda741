#pragma once

#include <atomic>
#include <memory>
#include <string>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/timer.hpp>

#include "dispatch/processes/worker_process.hpp"

namespace sluice::detail {

/// Why a worker process has ended.
enum class exit_cause : std::uint8_t { crash, deadline, unwanted, memory, not_needed };

/// A worker process, with the notes that the parts of its pool keep on it.
struct pooled_process : worker_process, std::enable_shared_from_this<pooled_process> {
    enum class stage : std::uint8_t {
        starting,
        ready,
        being_replaced,  ///< It serves until its successor is ready.
        draining,        ///< It only finishes its streams.
        leaving,
    };

    using worker_process::worker_process;

    // The roster's, under its mutex.
    stage now = stage::starting;
    bool is_held = false;
    bool is_outdated = false;
    std::atomic<std::size_t> streams{0};  // It can be read without that.

    // For the thread that holds it, and until it is ready for the supervisor.
    std::uint64_t last_call = 0;
    std::shared_ptr<const std::string> reloaded_settings;
    /// Set while it is making pieces of a stream. It waits for the last of them.
    async::unique_function<void()> finish_pull;
    async::time_point measured_at;
    std::uint64_t bytes_at_start = 0;
    /// After its first job, which may load what the later ones need.
    std::uint64_t bytes_when_warm = 0;

    std::atomic<std::uint64_t> bytes{0};
    std::atomic<exit_cause> cause{exit_cause::crash};

    // The supervisor's.
    std::string unsent_orders;
    /// How many of those close a stream, and whether one of them must not be killed for that.
    std::size_t unsent_closes = 0;
    bool must_not_kill = false;
    async::detail::wakeup has_orders;
    /// Kills it.
    async::timer* time_limit = nullptr;
};

}  // namespace sluice::detail
