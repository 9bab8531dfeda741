#pragma once

#include <list>
#include <vector>

#include <sluice/executor/detail/remote.hpp>
#include <sluice/server/background.hpp>

#include "background/job_files.hpp"
#include "background/store_thread.hpp"
#include "dispatch/service.hpp"

namespace sluice::detail::jobs {

/// Takes jobs from the store as their executors have room, and stores how they end. All its work is done on
/// the store's thread.
class job_feed final : public job_source {
public:
    /// `routes` are those whose jobs this process runs, and `files` may be null. Everything given must
    /// outlive it.
    job_feed(store_thread& store, const job_settings& settings, const service& served, job_files* files,
             const std::vector<const route*>& routes);

    void start(async::unique_function<void(std::shared_ptr<leased_job>)> on_job,
               async::unique_function<void()> on_ready) override;
    void drain(async::unique_function<void()> on_done) override;

    /// The store thread's chores.
    bool take_turn(bool is_tick);
    /// Whether a job has ended here since the last call.
    [[nodiscard]] bool take_stored_ends() noexcept { return std::exchange(has_stored_ends_, false); }

private:
    /// The background routes of one executor.
    struct executor_feed {
        executor* workers;
        bool is_shared_with_requests;
        std::vector<std::string> routes{};  // The one that has waited longest for its turn is first.
        std::size_t held = 0;
        async::time_point paused_until{};
        bool has_warned = false;
    };

    struct running_job {
        attempt which;
        executor_feed* place;
        std::string route;
        std::stop_source stop{};
        std::shared_ptr<stored_job_signals> signals = std::make_shared<stored_job_signals>();
    };

    struct ended_job {
        attempt_end outcome;
        std::string route;
    };

    [[nodiscard]] std::size_t share_of(const executor_feed& place) const;
    void store_ends();
    void report_and_tidy();
    void take_for(executor_feed& place);
    void hand_over(executor_feed& place, taken_job job);
    void on_end(std::list<running_job>::iterator job, attempt_end outcome);

    store_thread* store_;
    job_files* files_;
    const job_settings* settings_;
    const service* served_;
    std::map<std::string, const background_options*> options_;  // By route.
    bool has_stored_ends_ = false;
    std::list<executor_feed> feeds_;
    std::list<running_job> running_;
    std::vector<ended_job> unstored_;
    async::unique_function<void(std::shared_ptr<leased_job>)> on_job_;
    async::unique_function<void()> on_drained_;
    gauge* queued_gauge_;
    gauge* delayed_gauge_;
    gauge* running_gauge_;
    gauge* stored_gauge_;
    gauge* bytes_gauge_;
    shared_reservation store_share_;
};

}  // namespace sluice::detail::jobs
