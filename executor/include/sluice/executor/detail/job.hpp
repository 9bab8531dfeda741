#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/async/io_context.hpp>
#include <sluice/executor/detail/job_options.hpp>
#include <sluice/executor/detail/remote.hpp>
#include <sluice/executor/priority.hpp>

namespace sluice {

class executor;

namespace detail {

class completion_batch;
class job_record;
class worker_processes;

/// How a job has run.
struct job_run {
    async::time_point submitted;
    async::time_point started;
    async::time_point finished;
    /// How many members its batch had. Zero if it ran alone, or in another process.
    std::size_t batch_size = 0;
    /// Equal for the members of one batch.
    std::uint64_t batch_id = 0;
};

/// Why a job is withdrawn.
enum class withdrawal : std::uint8_t { unwanted, client_left };

/// Why an executor did not run a job.
struct job_refusal {
    job_outcome outcome;
    /// For the client. It names the setting.
    std::string text;
    /// How long the workers need for the jobs that are waiting.
    async::duration backlog;
    /// How long the client is thought to wait in all, if that is known.
    std::optional<async::duration> time_allowed{};
};

/// Whether the executor's queue is too full for such a job now. It can be asked before a request's body is
/// read. A refusal is counted in the metrics. It never waits for a lock.
[[nodiscard]] std::optional<job_refusal> refusal_in_advance(executor& target, const job_options& options,
                                                            const async::io_context& origin);

/// Judges a request whose jobs on that executor will all be later steps, which cannot be refused. Their
/// `began_as` must be the `kind` of `options`. Otherwise it is like `refusal_in_advance`.
[[nodiscard]] std::optional<job_refusal> judge_ahead(executor& target, const job_options& options,
                                                     const async::io_context& origin);

/// With a remote backend, those of all its worker processes. Safe from any thread.
[[nodiscard]] std::size_t worker_count(const executor& target) noexcept;

/// Its `deadline_ms`. Safe from any thread.
[[nodiscard]] async::duration usual_timeout(const executor& target) noexcept;

struct executor_load {
    /// The workers' time for all the jobs that have finished.
    async::duration work_done;
    /// How long the workers need for the jobs that are waiting.
    async::duration backlog;
};

/// Safe from any thread, without a lock.
[[nodiscard]] executor_load load_of(const executor& target) noexcept;

struct running_job {
    job_kind kind;
    async::time_point started;
    std::uint64_t client = 0;
    /// Of a batch, the `label` of its first member. A batch's kind has no route.
    std::string batch_label{};
    bool is_background = false;
    /// Its deadline has passed, or its client has left.
    bool is_unwanted = false;
};

struct executor_activity {
    /// Empty if a reload has removed the executor.
    std::string backend;
    bool is_remote = false;
    /// One for each busy worker, the oldest first.
    std::vector<running_job> running;
};

/// It waits for the queue's mutex, so it is not for an I/O thread.
[[nodiscard]] executor_activity activity_of(const executor& target, std::size_t max_jobs);

/// Work that a loop, its origin, hands to an executor. Only `run`, `finish` and `deserialize` are called on
/// other threads. A submitted job must live until `on_complete`, and can then be submitted again.
class job {
public:
    job(const job&) = delete;
    job& operator=(const job&) = delete;

    void submit(executor& target, const job_options& options);
    /// Cancels a job that is waiting, and marks a running one as unwanted. False if it is neither.
    bool withdraw(withdrawal why = withdrawal::unwanted) noexcept;
    /// Whether it has been submitted, and has not begun or ended. Safe from any thread once it is submitted.
    [[nodiscard]] bool is_waiting() const noexcept;
    /// Whether a worker has begun it, and `on_complete` has yet to be called.
    [[nodiscard]] bool has_begun() const noexcept;
    /// When it began, or else `now`.
    [[nodiscard]] async::time_point wait_ended_by(async::time_point now) const noexcept {
        return has_begun() ? start_time() : now;
    }

    // The executor calls the rest.

    /// Called on a worker. It must call `finish`, then or later.
    virtual void run() noexcept = 0;
    /// Used instead of `run` by a remote backend. Gives nothing if the job cannot be sent within that size.
    [[nodiscard]] virtual std::optional<serialized_job> serialize(std::size_t /*max_bytes*/) const {
        return std::nullopt;
    }
    /// Takes the answer of a worker process. Throws if it cannot be decoded.
    virtual void deserialize(std::string_view /*answer*/) {}
    /// The deadline has passed while the job is running.
    virtual void on_overrun() = 0;
    /// Called exactly once for each `submit`, and never from inside it.
    virtual void on_complete(job_outcome outcome) = 0;

protected:
    /// `batch` is optional, and must belong to the same loop.
    explicit job(async::io_context& origin, completion_batch* batch = nullptr) noexcept;
    ~job();

    /// Frees the worker's place and has `on_complete` called. The caller must not touch the job afterwards.
    void finish() noexcept;

    /// What its cost is learnt as, once it has been submitted.
    [[nodiscard]] job_kind kind() const noexcept;
    // These five only during `run`.
    [[nodiscard]] std::string_view backend_name() const noexcept;
    [[nodiscard]] async::time_point deadline() const noexcept;
    /// The same, leaving out `job_options::caller_timeout`.
    [[nodiscard]] async::time_point own_deadline() const noexcept;
    /// Those that must run it, or null. The pointer keeps the backend alive.
    [[nodiscard]] std::shared_ptr<worker_processes> processes() const noexcept;
    /// Charges its client for time that a worker loses after the job has ended.
    void add_surcharge(async::duration time) noexcept;

    /// The executor that it was submitted to, or that one's fallback.
    [[nodiscard]] executor& runner() const noexcept;
    /// During `run` and `on_overrun`.
    [[nodiscard]] async::time_point start_time() const noexcept;
    /// In `on_complete`, for a job that ran.
    [[nodiscard]] job_run finished_run() const noexcept;
    /// In `on_complete`, for a job that did not run.
    [[nodiscard]] job_refusal refusal() const;

private:
    async::io_context* origin_;
    completion_batch* batch_;
    std::unique_ptr<job_record> record_;  // Made at the first submission.
};

}  // namespace detail
}  // namespace sluice
