#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/async/detail/inbox.hpp>
#include <sluice/async/scheduler.hpp>
#include <sluice/executor/backend_registry.hpp>
#include <sluice/executor/detail/remote.hpp>
#include <sluice/executor/detail/worker_processes.hpp>
#include <sluice/executor/executor.hpp>
#include <sluice/metrics/metrics.hpp>
#include <sluice/settings/detail/option_store.hpp>

namespace sluice::detail {

class cpu_pacer;
class deadlock_detector;
class worker_states;
struct installed_backend;
struct ticket_batch;

/// How many workers it has for requests. Background jobs may have spare ones beside those.
[[nodiscard]] std::size_t regular_worker_count(const executor& target) noexcept;
[[nodiscard]] bool has_spare_workers(const executor& target) noexcept;
[[nodiscard]] bool has_worker_state(const executor& target);
/// For an executor that serves no requests: its background jobs need no spare workers.
void dedicate_to_background_jobs(executor& target) noexcept;
/// For an executor whose jobs have affinities, before its settings are read: its default backend heeds those.
void expect_affinity(executor& target) noexcept;
/// Before a job waits for a renewal, or for whoever makes one, which may be waiting for that job.
void let_renewals_pass() noexcept;

struct renewal_stopped : std::runtime_error {
    using std::runtime_error::runtime_error;
};

enum class process_role : std::uint8_t {
    server,
    remote_worker,  ///< It runs the jobs of remote executors on a pool.
    child,          ///< A worker of the `process` backend. It has one thread, which also runs all steps.
};

/// The executors of one program, made from the `[executors]` settings. Safe from any thread, but only
/// one at a time may be between `read` and `apply`.
class executor_set {
public:
    /// What a section of settings asks for, with nothing started yet.
    struct plan {
        struct part;
        std::vector<std::shared_ptr<part>> parts;
        /// The executors whose workers are other processes, by name. The sources are null in a front process.
        std::map<std::string, std::shared_ptr<job_source>> remote{};
        /// The executors whose backends ignore priorities.
        std::set<std::string> without_priorities{};
        /// Those that `expect_affinity`, but whose backends ignore it.
        std::set<std::string> without_affinity{};
        /// The executors whose jobs run in child processes, here or in the workers of a remote backend.
        std::set<std::string> isolated{};
    };

    /// `main` runs the jobs of the backend `poll`. `on_backend_idle` asks, from any thread, for `reap()`.
    executor_set(async::logger log, metrics& registry, async::scheduler& main,
                 async::unique_function<void()> on_backend_idle,
                 worker_processes::factory make_processes = {});
    ~executor_set();

    [[nodiscard]] backend_registry& backends() noexcept { return backends_; }

    /// If `section` does not have the executor, that is a mistake in it, which names `user`.
    [[nodiscard]] executor& find(const options& section, const std::string& name, std::string_view user);
    /// The same for an executor that the program has asked for, to await steps there. It takes no lock if
    /// that is running.
    [[nodiscard]] executor& find_for_steps(const options& section, const std::string& name);
    [[nodiscard]] bool is_used_for_steps(const std::string& name) const;
    /// Starts an executor for sluice's own use, unless it is running. No setting or reload affects it.
    [[nodiscard]] executor& start_own(const std::string& name, const options& settings);

    /// Leaves mistakes for the settings' `check()`.
    [[nodiscard]] plan read(const options& section, process_role role = process_role::server) const;
    /// From now on, threads stand in for child processes.
    void do_without_processes() noexcept { starts_processes_ = false; }
    /// For a child process: makes the calling thread a worker of that executor, with its state, and calls
    /// `work`. Throws what a factory of the state throws.
    void work_for(const std::string& name, const async::unique_function<void(executor&)>& work);
    [[nodiscard]] bool has_worker_state() const;
    /// Every executor that has ever been named. It does not wait for `apply`.
    [[nodiscard]] std::vector<executor*> all() const;
    /// Starts the backends whose settings have changed, waits for their workers' state, and sends new and
    /// waiting jobs to them. An executor that the plan lacks is stopped. If a backend cannot start, this
    /// throws and nothing changes.
    void apply(const plan& next);

    /// What `worker_local::renew` calls, with the executor's name. Set it before any executor is named.
    std::function<void(const std::string&, const worker_state*)> on_renewal;
    /// Renews that kind of worker state, or with null all. `section` has the settings in effect, unread. It
    /// counts as a `read` and an `apply`.
    void renew(const options& section, const std::string& name, const worker_state* only, process_role role);
    /// The same for each executor whose `state_version` the plan has changed.
    void renew_changed(const plan& applied, const options& section);

    /// Lets workers pause inside their jobs, which takes a signal for as long as there is a CPU limit. Only
    /// these calls then notice a change of the limit. For one thread at a time, and `stop` ends it.
    void follow_cpu_limit();

    /// Destroys the replaced backends that have finished their work. It may block.
    void reap() noexcept;
    /// Joins the workers. Every job must have ended; later ones are shed.
    void stop() noexcept;

private:
    struct entry {
        std::unique_ptr<executor> instance;
        std::string user;
        std::vector<effective_option> backend_settings;
        /// Null before the start, and after a reload has removed the executor.
        std::shared_ptr<installed_backend> backend;
        std::string state_version;
        bool is_own = false;
    };

    using directory = std::map<std::string, executor*>;

    [[nodiscard]] executor* look_up(const std::string& name) const;
    [[nodiscard]] static std::string_view user_of(const entry& known) noexcept;
    entry& entry_for(const std::string& name);
    void start_late(const std::string& name, const options& settings);
    [[nodiscard]] std::shared_ptr<const worker_states> states_of(const std::string& name) const;
    void add_part(plan& to, const std::string& name, const options& section, process_role role) const;
    [[nodiscard]] bool is_installed(const plan::part& wanted) const;
    [[nodiscard]] ticket_batch install(plan::part& started);
    static void uninstall(entry& removed) noexcept;

    [[nodiscard]] std::shared_ptr<installed_backend> share(std::unique_ptr<installed_backend> started);

    async::logger log_;
    metrics* metrics_;
    async::unique_function<void()> on_backend_idle_;
    worker_processes::factory make_processes_;
    std::atomic<bool> starts_processes_{true};
    backend_registry backends_;
    std::unique_ptr<deadlock_detector> deadlocks_;
    std::shared_ptr<cpu_pacer> pacer_;

    async::detail::inbox<installed_backend> retired_;  // Unused, and waiting for `reap`.
    /// Every executor that has ever been named.
    async::detail::atomic_shared<directory> directory_{std::make_shared<directory>()};

    mutable std::mutex mutex_;
    std::map<std::string, entry> entries_;
    bool running_ = false;
};

}  // namespace sluice::detail
