#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/server/routing/routes.hpp>

#include "handlers/middleware/keyring.hpp"
#include "monitoring/dashboard/findings.hpp"
#include "monitoring/dashboard/request_sampler.hpp"
#include "monitoring/dashboard/work_shares.hpp"
#include "upstream/call_thread.hpp"

namespace sluice::detail {

/// Samples an app's counters on a thread of its own, and makes snapshots from them. Safe from any thread.
class dashboard final : private response_watcher {
public:
    /// `settings` gives those in effect, as TOML.
    dashboard(service& served, const executor_set& executors, async::manual_clock* clock,
              async::unique_function<std::string()> settings);
    ~dashboard();

    /// `guarded` has the middleware that decides who may see them.
    void add_routes(routes& guarded);
    /// Middleware that asks for the token in `known`. A browser without it gets the page, which has no data,
    /// and takes the token from its link or asks for it.
    [[nodiscard]] static middleware token_guard(std::shared_ptr<const keyring> known);
    /// Once the settings have been checked.
    void start();

    [[nodiscard]] snapshot take_snapshot() const;

private:
    void on_background_job(exchange& begun) noexcept override;
    void on_response(exchange& answered, response& answer, async::time_point now) noexcept override;

    void take_sample();
    void record(const counter_sample& previous, const counter_sample& latest);
    task<response> state();

    const service* served_;
    const executor_set* executors_;
    async::manual_clock* clock_;
    async::unique_function<std::string()> settings_;
    request_sampler slow_;
    request_sampler refused_;
    request_sampler failed_;
    work_shares shares_;

    mutable async::detail::checked_mutex mutex_;
    async::time_point started_;
    std::deque<counter_sample> last_minute_;  // Of all metrics, the oldest first.
    std::map<const executor*, std::deque<snapshot::executor_rates>> histories_;
    double latest_cpus_used_ = 0;
    mutable executor_findings executor_findings_;

    // These two belong to the thread.
    std::optional<counter_sample> previous_;
    std::optional<async::timer> timer_;
    call_thread thread_;
};

}  // namespace sluice::detail
