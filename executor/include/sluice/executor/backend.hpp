#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include <sluice/async/logger.hpp>
#include <sluice/executor/remote_backend.hpp>
#include <sluice/executor/ticket.hpp>
#include <sluice/settings/options.hpp>

namespace sluice {

class metrics;

/// What a backend is made from. It lasts only for the call, so copy what is needed later.
struct backend_setup {
    /// The name of the executor that it will serve.
    std::string executor;
    std::size_t threads = 1;
    /// The executor's section of the settings, for the backend's own keys.
    options settings{};
    async::logger log{};
    /// For each thread of the backend's own to call first: it names the thread and applies `nice`.
    std::function<void(std::size_t index)> on_worker_start{};
};

/// What a backend does with its tickets. The less their level and affinity matter to it, the more jobs the
/// executor can choose among when one is called, so the fairer it is. The defaults are right for any backend.
struct backend_traits {
    /// False if `ticket::level` makes no difference.
    bool uses_level = true;
    /// False if any free worker can get any ticket.
    bool uses_affinity = true;
    /// Above zero if affinities that leave the same remainder by this go to the same worker.
    std::size_t shards = 0;
    /// Whether `start` has `backend_setup::threads` threads call `on_worker_start`. The app then serves only
    /// once they have their worker state.
    bool starts_workers = false;
    /// Whether each of its threads has a child process run the job, and waits for that.
    bool uses_processes = false;
    /// Whether the application calls its tickets. A child process then has it too, in place of running them
    /// inline.
    bool is_run_by_application = false;
};

/// Where an executor's work runs. Bounds, deadlines, cancellation and metrics are the executor's.
///
/// The constructor only reads its settings, as it also runs to check a file that may never be used.
/// The destructor is called once every job has ended, and never on an I/O thread, so it may block.
class backend {
public:
    backend() = default;
    virtual ~backend() = default;
    backend(const backend&) = delete;
    backend& operator=(const backend&) = delete;

    /// Called once, before any `submit`. Throws if the backend cannot work.
    virtual void start() {}
    /// Has `work()` called, on any thread. Called from many I/O threads at once, so it must not block.
    virtual void submit(ticket work) = 0;
    /// How many jobs can run at the same time. Called as `submit` is.
    [[nodiscard]] virtual std::size_t concurrency() const noexcept = 0;
    /// Whether a ticket overtakes the waiting ones of a lower level.
    [[nodiscard]] virtual bool has_priorities() const noexcept { return false; }
    /// Asked once, before `start`.
    [[nodiscard]] virtual backend_traits traits() const noexcept { return {}; }
    /// For a backend whose workers are other processes: what a front process uses in its place. This object
    /// then runs the jobs in a worker process. Null for any other backend.
    [[nodiscard]] virtual std::unique_ptr<remote_backend> make_remote(const backend_setup&, metrics&) const {
        return nullptr;
    }
};

}  // namespace sluice
