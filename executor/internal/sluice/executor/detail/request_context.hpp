#pragma once

#include <atomic>
#include <coroutine>
#include <map>
#include <memory>
#include <string>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/executor/detail/cancellation.hpp>
#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/detail/timeline.hpp>

namespace sluice::detail {

class own_steps;
class request_scope;
struct installed_backend;

/// Whoever serves a request: the server's `exchange`.
class request_owner {
public:
    /// Resumes one of the request's tasks after a wait, on whichever thread it waited.
    virtual void resume(std::coroutine_handle<> task) = 0;
    /// A step was still running at the request's deadline. Called on the request's I/O thread.
    virtual void on_step_overrun() = 0;
    /// A step or a call was cancelled because `stop_scope::steps` was stopped. Called on the request's I/O
    /// thread.
    virtual void on_step_abandoned() = 0;
    /// A step has run, after that long in its queue. Called on the request's I/O thread.
    virtual void on_step_done(async::duration waited) = 0;
    /// The executor gets a step of a request that it has not judged, and cannot refuse any more, or a step of
    /// a stream. Called on the request's I/O thread.
    virtual void on_later_step(executor& target, bool is_unjudged, bool is_of_stream) = 0;
    /// For `job_options::client`, which the context has only once the endpoint has started. Called on the
    /// request's I/O thread.
    [[nodiscard]] virtual std::uint64_t client_id() = 0;
    /// Starts a task that may outlast its caller. It keeps the request alive, and is stopped with the
    /// delivery.
    virtual void spawn(task<> work, request_scope& scope) = 0;

protected:
    ~request_owner() = default;
};

/// Runs steps where no executor has workers: in a worker process, whose one thread belongs to the server's
/// executor.
class step_runner {
public:
    /// It can be cancelled only before `step` has begun. Throws what that throws.
    virtual task<> run(async::unique_function<void()> step) = 0;

protected:
    ~step_runner() = default;
};

/// A request is judged once, by its first job. Its later ones are never refused.
struct request_admission {
    /// The executor of the first job. Null until there is one, and again if that is refused.
    const executor* by = nullptr;
    job_kind kind{};
};

/// Keeps a request that has an affinity with its workers, and their state, when a reload replaces them. Its
/// executor's queue reads and writes it.
struct worker_pin {
    std::shared_ptr<installed_backend> backend;
    std::size_t generation = 0;
};

/// How long a request's steps have been in queues. Of those that have not ended, only the latest counts.
class time_in_queues {
public:
    void on_submit(const job& step, async::time_point now) noexcept {
        before_ = until(now);
        latest_ = &step;
        submitted_ = now;
    }
    void on_complete(const job& step, async::time_point wait_ended) noexcept {
        if (latest_ == &step) {
            before_ += wait_ended - submitted_;
            latest_ = nullptr;
        }
    }
    [[nodiscard]] async::duration until(async::time_point now) const noexcept {
        return latest_ ? before_ + (latest_->wait_ended_by(now) - submitted_) : before_;
    }

private:
    async::duration before_{};
    const job* latest_ = nullptr;
    async::time_point submitted_;
};

/// What all the work for one request has in common: its deadline, cancellation, priority, client and trace.
/// It belongs to the request's I/O thread. Other threads may read `deadline`, `trace_tag` and `cancel`, and
/// use `times`.
struct request_context {
    /// The loop of the request's I/O thread.
    async::io_context* origin = nullptr;
    /// Null for work that is no HTTP request.
    request_owner* owner = nullptr;

    /// The priority, client, affinity and timeout that each of its jobs starts from.
    job_options jobs{};
    /// For its later steps, once a more urgent request waits for it.
    priority min_level = priority::lowest;
    request_admission admission{};
    std::size_t unfinished_steps = 0;
    time_in_queues queued{};
    /// Whether a step is counting `jobs.bytes` against its executor's queue. The others then count nothing,
    /// as all of them share the same memory.
    bool bytes_are_charged = false;
    /// When the handler's time runs out, or `no_deadline`.
    std::atomic<async::time_point> deadline{no_deadline};
    cancellation cancel{};
    /// The request id and the trace id, which begin each log record about the request.
    std::string trace_tag{};
    mutable timeline times{};
    std::map<const executor*, worker_pin> pins{};

    [[nodiscard]] worker_pin* pin_for(const executor& target) {
        return jobs.affinity ? &pins[&target] : nullptr;
    }
};

/// Why a step or a call has been stopped. `request` is null outside a request.
[[nodiscard]] inline withdrawal why_withdrawn(const request_context* request) noexcept {
    return request && request->cancel.reason() == stop_reason::client_gone ? withdrawal::client_left
                                                                           : withdrawal::unwanted;
}

/// Which deadline the steps of a task get.
enum class step_deadline : std::uint8_t {
    request,           ///< The request's, which counts from its arrival. For the handler.
    executor_default,  ///< The executor's, from the step's submission. For middleware.
    per_step,          ///< The route's timeout, from the step's submission. For a WebSocket.
    none,              ///< For the producer of a streamed response.
};

/// The task context of everything that works for a request. The middleware, the handler and the response each
/// have one, and all of them point to the same `request_context`.
class request_scope final : public async::detail::task_context {
public:
    request_scope(request_context& request, step_deadline rule) noexcept : request_{&request}, rule_{rule} {}

    /// Null outside a request. sluice attaches no other kind of context to a task that can await a step.
    [[nodiscard]] static request_scope* of(async::detail::task_context* context) noexcept {
        return static_cast<request_scope*>(context);
    }

    [[nodiscard]] request_context& request() const noexcept { return *request_; }
    [[nodiscard]] step_deadline rule() const noexcept { return rule_; }

    /// What a step or a call of the task starts from. For the request's I/O thread.
    [[nodiscard]] job_options options_for_step() const;

    void resume(std::coroutine_handle<> task) override {
        request_->owner ? request_->owner->resume(task) : task.resume();
    }

    /// The executor that is running the task. Null unless it is a heavy handler.
    executor* held_worker = nullptr;
    /// Whether that worker can do nothing else while the task waits. One that runs an event loop can.
    bool blocks_worker = false;
    /// Whether that worker is the request's own I/O thread, in `sync_wait`. Its loop then stands still.
    bool blocks_origin = false;
    /// If set, it runs the task's steps.
    step_runner* runner = nullptr;
    /// Null until the task has awaited a step on `held_worker`.
    std::shared_ptr<own_steps> steps_here;

private:
    request_context* request_;
    step_deadline rule_;
};

}  // namespace sluice::detail
