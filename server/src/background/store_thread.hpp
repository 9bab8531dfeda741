#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>

#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/executor/detail/cost_estimate.hpp>
#include <sluice/executor/detail/slot_pool.hpp>
#include <sluice/metrics/metrics.hpp>
#include <sluice/server/http/response.hpp>

#include "background/job_store.hpp"
#include "background/submissions.hpp"
#include "plumbing/log_throttle.hpp"
#include "plumbing/loop_thread.hpp"

namespace sluice::detail::jobs {

struct stored_result {
    response answer;
    /// The name of the file that has its body, if one does.
    std::string file;
};

/// The only thread that waits for the store. It works in turns: all that was asked for during one turn's
/// commit goes into the next, so the busier it is, the larger its groups. A request waits for a slot
/// before it asks for anything costly, so the thread's own queue is short, and an overload is refused there.
class store_thread {
public:
    /// Called in each turn, on the thread. A tick comes by time, so that what other processes have done is
    /// noticed. Gives whether it wants ticks often.
    using turn_callback = async::unique_function<bool(bool is_tick)>;
    using status_predicate = std::function<bool(const job_status&)>;

    /// `name` is for the log.
    store_thread(std::unique_ptr<job_store> store, std::string name, metrics& registry,
                 const async::io_context_options& options);

    void start(turn_callback each_turn);
    void stop() noexcept { thread_.stop(); }

    // For a task on any loop. These throw `store_error`, and `step_refused` if they wait for a slot.

    /// To be held from before a job with that much data is made, until it has been added.
    task<std::optional<slot_pool::slot>> slot_to_add(std::size_t bytes);
    task<receipt> add(new_job job);
    /// Gives the job's status once that is news, or after `patience`, or at `hurry`. Nothing if there is no
    /// such job.
    task<std::optional<job_status>> watch(std::string id, status_predicate is_ready, async::duration patience,
                                          std::stop_token hurry = {});
    /// Nothing unless the handler has answered. It is not refused if it `continues` a submission.
    task<std::optional<stored_result>> response_of(std::string id, bool continues);
    /// As `job_store::list`, for several owners together.
    task<job_slice> list(std::vector<std::string> owners, std::int64_t before, std::size_t count,
                         bool continues);
    task<> change(void (job_store::*how)(const std::string&), std::string id);

    // For any thread.

    /// Runs `work` on the thread, and then a turn.
    void post(async::unique_function<void()> work);
    /// From now on, no watch waits, and a submission in doubt is looked up only once more.
    void end_watches();
    [[nodiscard]] bool has_ended_watches() const noexcept { return ends_watches_; }

    // For the chores.

    /// Commits what `work` does. If the store fails, it logs that and gives false.
    bool transact(const std::function<void(job_store&)>& work);
    [[nodiscard]] async::time_point now() const noexcept { return loop_.now(); }

private:
    template <class T>
    struct reply;
    using status_reply = reply<std::optional<job_status>>;
    using deadline_list = std::multimap<async::time_point, std::string>;
    struct watcher {
        status_predicate is_ready;
        deadline_list::iterator deadline;
        std::shared_ptr<status_reply> result;
    };

    /// As `post`, for a request. Throws `store_error` if the thread is far behind.
    void ask(async::unique_function<void()> work);
    /// Runs `work` in a transaction of its own, unless the awaiter has been cancelled by then.
    template <class T>
    task<T> run_alone(std::function<T(job_store&)> work, bool continues);
    void take_turn();
    void end_watch(const std::string& id, std::shared_ptr<status_reply> result);
    void note_changes();
    void answer_watchers();

    std::unique_ptr<job_store> store_;
    std::string name_;
    async::logger log_;
    counter* errors_;
    async::io_context loop_;
    async::timer ticker_{loop_, [this] { take_turn(); }};
    std::atomic<std::size_t> unstored_bytes_{0};
    std::atomic<std::size_t> unserved_{0};
    std::atomic<bool> ends_watches_{false};
    slot_pool small_jobs_{"jobs.store", {}};
    slot_pool large_jobs_{"jobs.store", {}};
    slot_pool unbatched_slots_{"jobs.store", {}};
    std::atomic<std::size_t> lone_slots_;

    // These belong to the thread.
    turn_callback on_turn_;
    submissions submissions_;
    cost_estimate lone_cost_;
    std::multimap<std::string, watcher> watchers_;
    deadline_list deadlines_;
    bool has_old_watchers_ = false;  // Whether any has waited since an earlier turn.
    std::set<std::string> stale_;    // The ids whose watchers may have news.
    bool is_turn_posted_ = false;
    bool is_tick_due_ = true;
    async::time_point last_tick_;
    async::time_point next_tick_;
    log_throttle complaints_{std::chrono::seconds{10}};

    loop_thread thread_{loop_};
};

}  // namespace sluice::detail::jobs
