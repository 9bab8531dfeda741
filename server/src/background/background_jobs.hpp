#pragma once

#include <memory>
#include <set>

#include <sluice/server/background.hpp>
#include <sluice/settings/options.hpp>

#include "background/job_management.hpp"
#include "background/schedules.hpp"
#include "dispatch/app_part.hpp"
#include "dispatch/service.hpp"

namespace sluice::detail {

/// All of an app's background jobs: their settings, resources, store and threads. As an `app_part`, it
/// runs the stored jobs. Without a background route it does nothing, and reads no settings.
class background_jobs final : public app_part {
public:
    background_jobs(service& served, async::manual_clock* clock);
    ~background_jobs() override;

    /// Reads `[jobs]`, and adds the jobs' resources. Throws `config_error`.
    void configure(const options& all);
    /// A reload changes nothing.
    [[nodiscard]] change read(const options& all) override;
    /// Opens the store, once, and throws if that fails. `remote` names the executors that have worker
    /// processes.
    void open(bool is_worker, const std::set<std::string>& remote);

    void start() override;
    void drain(const work_pass& pass) override;
    void abort() override;
    void stop() noexcept override;
    /// Stops the running jobs, and waits for them. For an app that has never served.
    void close() noexcept;

    /// See `app::submit`, `app::schedule` and `app::list_jobs`.
    [[nodiscard]] std::string submit(const job_request& asked, const jobs::scheduled_run& run = {}) const;
    void schedule(std::string_view expression, std::string_view zone, job_request job) {
        schedules_.add(expression, zone, std::move(job));
    }
    [[nodiscard]] job_page execute(const jobs::job_command& order) const;

private:
    struct parts;

    /// On the store's thread.
    bool on_store_turn(bool is_tick);
    /// Throws `std::logic_error` unless the store is open.
    [[nodiscard]] work_pass enter() const;

    jobs::schedules schedules_;
    service* served_;
    async::manual_clock* clock_;
    std::unique_ptr<parts> parts_;  // Null without a background route.
};

}  // namespace sluice::detail
