#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <sluice/executor/priority.hpp>

namespace sluice::detail::jobs {

/// Of both stores, including the bytes of `dispatch/job_format` that they hold.
inline constexpr int format_version = 2;

using timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

/// The numbers are stored.
enum class state : std::uint8_t { queued, running, succeeded, failed, cancelled };

struct job_status {
    std::string id;
    /// Who can see it: see `job_owners`.
    std::string viewer{};
    jobs::state state = state::queued;
    double progress = 0;
    int attempts = 0;
    timestamp created{};
    /// Each is the epoch until it has happened.
    timestamp started{};
    timestamp ended{};
    /// Why it has failed.
    std::string error{};
    std::string route{};
    /// See `owner_of_viewer`.
    std::string owner{};
    std::string note{};
    /// The epoch, unless it is queued and may not start yet.
    timestamp due{};
    /// Greater for each later job.
    std::int64_t serial = 0;

    [[nodiscard]] bool has_ended() const noexcept { return state > state::running; }
    bool operator==(const job_status&) const = default;
};

inline constexpr char owner_is_principal = 'u';
/// No job has this owner.
inline constexpr std::string_view every_owner = "*";
/// Above every serial number, and exact in Lua.
inline constexpr std::int64_t newest_serial = std::int64_t{1} << 53U;

/// Under whom a job is listed: `owner_is_principal` and its principal's name, or else the line of its viewer
/// that has its client's name. Empty if it has neither.
[[nodiscard]] std::string owner_of_viewer(std::string_view viewer);

struct job_slice {
    /// The newest first.
    std::vector<job_status> jobs;
    /// Any further jobs have serial numbers below this. Zero if there are none.
    std::int64_t rest_before = 0;
};

/// What is needed to run a job.
struct job_work {
    std::string route;
    priority level = priority::normal;
    std::uint64_t client = 0;
    double weight = 1;
    /// For each attempt. Zero is none.
    std::chrono::milliseconds timeout{};
    bool repeatable = false;
    std::string request{};
};

/// It is stored only if its schedule's last run was before `time`.
struct scheduled_run {
    /// Empty for a job without one.
    std::string schedule;
    timestamp time{};
};

struct schedule_times {
    /// At first, when a process first asked for it.
    timestamp last_run{};
    timestamp now{};
};

struct new_job {
    std::string id;
    std::string viewer;
    /// Empty, or unique among the jobs that are stored.
    std::string key;
    /// Tells a repeat from another request with the same key.
    std::string fingerprint;
    job_work work;
    /// The key as release 1.1 stored it, without its caller's scope. Unless the request is anonymous, a job
    /// that has it counts only if it is the same request from the same client.
    std::string unscoped_key{};
    bool is_anonymous = false;
    /// Its part of the budget of memory, which it keeps even if its client leaves.
    std::shared_ptr<const void> memory{};
    std::string note{};
    timestamp not_before{};
    /// In place of the setting, unless it is zero.
    int max_attempts = 0;
    /// Whether its end is to be reported.
    bool has_hook = false;
    scheduled_run run{};
};

/// The numbers are those of the Redis script.
enum class verdict : std::uint8_t {
    stored,
    repeated,
    key_reused,
    queue_full,
    too_many,
    too_large,
    key_spent,    ///< Its job has been removed, or its scheduled run is stored already.
    unavailable,  ///< The store has failed, and will never have the job.
    in_doubt,     ///< The store has failed, but may have the job, now or later.
};

struct receipt {
    jobs::verdict verdict;
    /// Set if it is stored or repeated.
    job_status job{};
    /// For the log: how the store has failed.
    std::string failure{};
};

/// A store ignores what is said about an attempt that is no longer the job's present one.
struct attempt {
    std::string id;
    int number = 0;

    bool operator==(const attempt&) const = default;
};

struct taken_job {
    attempt which;
    job_work work;
};

struct attempt_end {
    attempt which{};
    /// `queued` gives the job back. The attempt then counts only with `retry_after`.
    state next = state::queued;
    std::string error{};
    std::string response{};
    std::optional<std::chrono::milliseconds> retry_after{};
};

/// A job whose hook has yet to return. It may have been removed since.
struct unreported_end {
    job_status job;
    std::chrono::milliseconds age;
};

struct progress_report {
    attempt which;
    double progress = 0;
};

struct store_totals {
    std::int64_t queued = 0;
    std::int64_t stored = 0;
    std::int64_t bytes = 0;
    /// Those of the queued whose time has not come.
    std::int64_t delayed = 0;

    bool operator==(const store_totals&) const = default;
};

/// Its text is for the log, not for clients.
struct store_error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// From `commit`: what it wrote has not taken effect, but may if the process dies before another commit.
struct commit_in_doubt : store_error {
    using store_error::store_error;
};

/// The viewer of a job that has been removed, and stays only for its idempotency key. No request has it.
inline constexpr const char* viewer_of_removed = "-";
/// How many of the latest changes a store remembers.
inline constexpr int remembered_changes = 4096;
/// How long after a submission `settle` may be asked about it.
inline constexpr std::chrono::seconds max_doubt{10};

// The errors of the jobs that a store ends by itself.
inline constexpr const char* lost_once =
    "its process died while it was running, and its route is not idempotent";
inline constexpr const char* lost_too_often = "its process died in each of its attempts (jobs.max_attempts)";
inline constexpr const char* route_has_gone =
    "its route no longer exists, or is no longer a background route";

/// Where jobs are kept, perhaps for several processes. It is for one thread, which it blocks. Every member
/// can throw `store_error`. A change is durable only after `commit`.
class job_store {
public:
    virtual ~job_store() = default;

    /// One receipt for each job.
    [[nodiscard]] virtual std::vector<receipt> add(std::span<const new_job* const> jobs) = 0;
    /// For jobs that are in doubt: finds out which are stored, and makes sure that the others never will be.
    [[nodiscard]] virtual std::vector<receipt> settle(std::span<const new_job* const> jobs) = 0;
    /// The ids whose status any process has changed since the last call. Nothing if that is not known.
    [[nodiscard]] virtual std::optional<std::vector<std::string>> changes() = 0;
    /// One status for each id.
    [[nodiscard]] virtual std::vector<std::optional<job_status>> find(std::span<const std::string> ids) = 0;
    /// Empty unless the handler has answered.
    [[nodiscard]] virtual std::string response_of(const std::string& id) = 0;
    /// Does nothing to a job that has ended.
    virtual void cancel(const std::string& id) = 0;
    /// Does nothing to a job that has not ended. Its idempotency key stays for as long as the job would have.
    virtual void remove(const std::string& id) = 0;

    /// Queues a job that has failed again, unless a release before 2.0 has dropped its request.
    virtual void retry(const std::string& id) = 0;
    /// Looks at `count` of that owner's jobs at most, of those whose serial number is below `before`.
    [[nodiscard]] virtual job_slice list(const std::string& owner, std::int64_t before,
                                         std::size_t count) = 0;
    [[nodiscard]] virtual schedule_times times_of_schedule(const std::string& name) = 0;

    /// Gives ends that are due for their hook, and postpones each by `jobs.lease_ms`.
    [[nodiscard]] virtual std::vector<unreported_end> take_unreported(std::size_t count) = 0;
    /// Without a delay, it has been reported. Does nothing if the job has been queued again since.
    virtual void postpone_report(const job_status& ended, std::optional<std::chrono::milliseconds> delay) = 0;

    /// Starts an attempt at the next job of these routes. At equal priority, an earlier route wins.
    [[nodiscard]] virtual std::optional<taken_job> take(std::span<const std::string> routes) = 0;
    virtual void end(const attempt_end& outcome) = 0;
    /// Takes all the attempts that this process holds, and gives those that should stop.
    [[nodiscard]] virtual std::vector<attempt> report(std::span<const progress_report> held) = 0;
    /// Does a bounded part of this: it recovers the jobs of dead processes, lets those start that are due,
    /// fails those whose route has gone, and removes old ones.
    virtual store_totals tidy() = 0;

    virtual void commit() = 0;
    virtual void roll_back() noexcept = 0;
};

}  // namespace sluice::detail::jobs
