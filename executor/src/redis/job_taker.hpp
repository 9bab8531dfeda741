#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include <sluice/executor/detail/remote.hpp>

#include "redis/connected_thread.hpp"
#include "redis/script.hpp"

namespace sluice::detail::redis {

/// The backend `redis` in a worker process. One thread takes jobs while there are free threads for them, and
/// another sends their answers, renews their leases and says that the worker is alive.
/// It must outlive the jobs that it has given out.
class job_taker final : public job_source {
public:
    explicit job_taker(queue_settings settings) : settings_{std::move(settings)} {}

    void start(async::unique_function<void(std::shared_ptr<leased_job>)> on_job,
               async::unique_function<void()> on_ready) override;
    void drain(async::unique_function<void()> on_done) override;

private:
    using clock = std::chrono::steady_clock;
    class held_job;

    struct lease {
        std::string key;
        std::string entry;
        std::string runs;
        /// Until then, or until the job ends, the worker takes no other job that has lost its worker.
        clock::time_point suspect_until;
        /// Less than 1 for a job that runs in a batch.
        double part_of_thread;
        std::stop_source unwanted{};
    };

    struct report {
        std::string key;
        job_event kind;
        std::string more;
    };

    void take(connection& redis, const std::stop_token& stop);
    /// Gives the job's part of a thread.
    double hand_out(const redisReply& taken);
    void heartbeat_loop(connection& redis, const std::stop_token& stop);
    void renew(connection& redis);
    void send_reports(connection& redis);
    void on_failure();
    // These two need the lock.
    [[nodiscard]] double free_threads() const noexcept;
    [[nodiscard]] bool is_drained() const noexcept { return !taking_ && leases_.empty() && reports_.empty(); }

    const queue_settings settings_;
    const std::string name_ = unique_name();
    async::unique_function<void(std::shared_ptr<leased_job>)> on_job_;
    async::unique_function<void()> on_ready_;
    async::unique_function<void()> on_drained_;

    std::atomic<bool> cannot_take_{false};

    // Only for the heartbeat thread.
    std::string known_as_;
    clock::time_point last_heartbeat_;

    std::mutex mutex_;
    std::condition_variable_any thread_is_free_;
    std::condition_variable_any to_report_;
    std::list<lease> leases_;
    std::deque<report> reports_;
    bool taking_ = true;

    std::jthread heartbeat_;
    std::jthread taker_;
};

}  // namespace sluice::detail::redis
