#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "dispatch/isolation.hpp"
#include "dispatch/processes/pooled_process.hpp"

namespace sluice::detail {

/// Which processes a pool has and needs, and who holds each. Safe from any thread but an I/O thread.
///
/// A process with an open stream is parked: it gets no other job, as that one's crash would cut the stream
/// off. An extra process takes its place where that is cheap.
class process_roster {
public:
    using pointer = std::shared_ptr<pooled_process>;
    using stage = pooled_process::stage;

    /// `on_change` asks for a `review`.
    process_roster(std::string executor, std::size_t workers, process_totals& totals,
                   async::unique_function<void()> on_change);
    ~process_roster();
    process_roster(const process_roster&) = delete;
    process_roster& operator=(const process_roster&) = delete;

    /// Waits until each thread has a process. Gives why one cannot start, or nothing.
    [[nodiscard]] std::string await_workers();
    /// Returns whether the thread is one more than the pool has had processes for.
    bool add_thread();
    /// See `worker_processes::renew`.
    void renew();

    // Each of these holds a process, until `give_back`.
    /// Null if waiting could stall a stream, or be in vain.
    [[nodiscard]] pointer reserve();
    /// Throws `step_refused` if none can start, or `cancelled` once the job is not wanted.
    [[nodiscard]] pointer hold_for_job(std::size_t max_extras, const std::function<bool()>& is_wanted);
    void hold(pooled_process& wanted);
    /// `next` counts only if it is later than its present stage.
    void give_back(pooled_process& held, stage next);

    void open_stream(pooled_process& held);
    void close_stream(pooled_process& parked);

    // For the supervisor.

    struct verdict {
        std::size_t missing = 0;
        std::size_t starting = 0;
        bool has_extras = false;
        std::vector<pointer> dismissed{};
    };

    [[nodiscard]] verdict review();
    void add(pointer started);
    void on_ready(pooled_process& process);
    void on_failed_start(std::string why);
    /// Returns whether it was idle, so that no request has reported its end.
    bool remove(pooled_process& ended);
    /// False if it is held, or has more streams than those.
    [[nodiscard]] bool retire_if_unused(pooled_process& process, std::size_t closed_streams);
    void drop_unused_extras();
    /// All processes are dismissed from now on, and nobody waits for one.
    void close();

private:
    [[nodiscard]] std::size_t count(stage counted) const noexcept;
    [[nodiscard]] std::size_t parked() const noexcept;
    /// By how many the processes that have grown too large, and stay for their streams, exceed their bound.
    [[nodiscard]] std::size_t lingering_excess() const noexcept;
    [[nodiscard]] bool is_empty() const noexcept;
    [[nodiscard]] pointer try_hold(bool may_be_parked) noexcept;
    void announce() noexcept;

    const std::string executor_;
    process_totals* totals_;
    async::unique_function<void()> on_change_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<pointer> processes_;
    std::size_t workers_;
    std::size_t threads_ = 0;
    std::size_t extras_ = 0;
    bool is_closed_ = false;
    /// Of the last start.
    std::string failure_;
    // As `totals_` has them.
    bool was_short_ = false;
    bool was_empty_ = false;
};

}  // namespace sluice::detail
