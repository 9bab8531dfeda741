#pragma once

#include <functional>
#include <memory>
#include <string>

#include <sluice/async/clock.hpp>
#include <sluice/settings/options.hpp>

namespace sluice::detail {

class cpu_pacer;

/// How worker processes keep to the container's CPU limit. Not for I/O threads.
class process_pacing {
public:
    explicit process_pacing(std::shared_ptr<cpu_pacer> pacer) noexcept : pacer_{std::move(pacer)} {}

    [[nodiscard]] bool has_limit() const noexcept;
    /// Whether the process that runs the calling thread's job must ask for `pause` at each tick.
    [[nodiscard]] bool pauses_inside() const noexcept;
    /// For CPU time that a process has used on behalf of the calling thread.
    void count(async::duration used) const noexcept;
    /// Returns once the calling thread's job may go on.
    static void pause() noexcept;

private:
    std::shared_ptr<cpu_pacer> pacer_;
};

struct process_setup {
    std::string executor;
    std::size_t workers = 1;
    /// The executor's section of the settings.
    options settings;
    /// Gives the calling thread the workers' priority, which the processes that it starts inherit.
    std::function<void()> prepare_thread;
    process_pacing pacing;
};

/// The child processes of an executor. Each thread of the executor's backend has one of them run its job, and
/// waits. What a job is, and how it gets there, only the server knows. It is made and destroyed as a
/// `backend` is.
class worker_processes {
public:
    using factory = std::function<std::unique_ptr<worker_processes>(const process_setup&)>;

    /// Holds a process for the calling thread, if that has any. It comes before a job is chosen, so that jobs
    /// wait in the fair queue while a process starts.
    class reservation {
    public:
        reservation() noexcept {
            if (from_) {
                from_->reserve();
            }
        }
        ~reservation() {
            if (from_) {
                from_->release();
            }
        }
        reservation(const reservation&) = delete;
        reservation& operator=(const reservation&) = delete;

    private:
        worker_processes* from_ = of_this_thread;
    };

    virtual ~worker_processes() = default;

    /// Returns once all are ready. Throws if one cannot start.
    virtual void start() = 0;
    /// For each of the backend's threads, as it starts. Those beyond `process_setup::workers` add a process.
    virtual void add_thread() = 0;
    /// Replaces them one at a time. Throws if a new one cannot start.
    virtual void renew() = 0;
    /// Once every job has ended, and before the threads are joined, which may be waiting for a process.
    virtual void close() noexcept = 0;

    static inline constinit thread_local worker_processes* of_this_thread = nullptr;

protected:
    virtual void reserve() noexcept = 0;
    virtual void release() noexcept = 0;
};

}  // namespace sluice::detail
