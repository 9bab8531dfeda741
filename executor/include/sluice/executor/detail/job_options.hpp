#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include <sluice/async/clock.hpp>
#include <sluice/executor/priority.hpp>

namespace sluice::detail {

class batch_member;

inline constexpr async::time_point no_deadline = async::time_point::max();

/// `start + timeout`, or `no_deadline` if the timeout is zero or too long to add.
[[nodiscard]] constexpr async::time_point deadline_after(async::time_point start,
                                                         async::duration timeout) noexcept {
    return timeout > async::duration{} && timeout < no_deadline - start ? start + timeout : no_deadline;
}

enum class job_outcome : std::uint8_t {
    // For a job that was accepted.
    ran,
    cancelled,
    expired,
    shed,
    // For a job that was refused on arrival.
    queue_full,
    bytes_full,
    too_late,
    impatient,  ///< Its client is expected to hang up before it has finished.
    // For a job of a remote backend.
    unsendable,
    unavailable,  ///< No worker process could be reached, and it has not run.
    lost,         ///< Its worker process was lost, and it may have run.
};

inline constexpr std::size_t job_outcome_count = 11;

/// Jobs of one kind are expected to cost about the same. The numbers only have to differ between kinds.
struct job_kind {
    std::uintptr_t route = 0;
    std::uintptr_t step = 0;

    auto operator<=>(const job_kind&) const = default;
};

struct worker_pin;

struct job_options {
    job_kind kind{};
    priority level = priority::normal;
    /// Equal for the jobs of one client.
    std::uint64_t client = 0;
    /// Whom the client says that it asks for, as a proxy does. Those divide the client's share. Zero for
    /// nobody.
    std::uint64_t client_behind = 0;
    /// The client's share of the workers' time, relative to that of others.
    double weight = 1;
    std::optional<std::uint64_t> affinity{};
    /// The memory that the job holds while it waits.
    std::size_t bytes = 0;
    /// Data that is on disk, and that a remote backend would load into memory to send it.
    std::size_t bytes_on_disk = 0;
    /// What the timeout counts from. By default, the submission.
    std::optional<async::time_point> arrival{};
    /// Replaces the executor's `deadline_ms`. Zero means no deadline.
    std::optional<async::duration> timeout{};
    /// How long the caller has said that it will wait. It can only shorten the deadline.
    std::optional<async::duration> caller_timeout{};
    /// Whether the client is waiting for this job alone, so that a hang-up shows its patience.
    bool client_is_waiting = true;
    /// Whether it is a background job, or a step of one.
    bool is_background = false;
    /// Whether several requests wait for it. `caller_timeout` is then theirs, and its owner may extend that.
    bool is_shared = false;
    /// Whether it calls a function of the user's that only this process has.
    bool is_closure = false;
    /// Whether its request has been accepted, so that work would be lost with this job. It is never refused.
    bool continues = false;
    /// With `continues`: whether another step of its request is unfinished.
    bool has_sibling = false;
    /// With `continues`: the kind as which its request was judged, and towards which this job counts.
    std::optional<job_kind> began_as{};
    /// Equal for the steps of one request.
    const void* request = nullptr;
    /// A queue that has this many jobs is full for this one, whatever `max_queue` says. It can still take the
    /// place of a heavier client's job.
    std::uint32_t max_queue = UINT32_MAX;
    /// If set, a worker serves this in a batch, and the job's own `run` is not called.
    batch_member* batch = nullptr;
    /// If set, the job goes to the same workers as earlier ones that had this.
    worker_pin* pin = nullptr;
};

}  // namespace sluice::detail
