#pragma once

#include <list>

#include <sluice/server/background.hpp>

#include "background/cron.hpp"
#include "background/store_thread.hpp"
#include "plumbing/side_threads.hpp"

namespace sluice::detail::jobs {

/// Submits the jobs of `app::schedule`. The store has the clock, and the time of each schedule's last run.
class schedules {
public:
    using submitter = std::function<void(const job_request&, const scheduled_run&)>;

    /// Throws `config_error`.
    void add(std::string_view expression, std::string_view zone, job_request job);
    [[nodiscard]] std::vector<job_request> jobs() const;

    /// For the store's thread. `submit` is called on another.
    void submit_due(store_thread& store, const submitter& submit, const async::logger& log);
    void close() noexcept { thread_.close(); }

private:
    struct entry {
        /// The same in each process.
        std::string name;
        cron times;
        job_request job;
        timestamp last_run{};
        timestamp next_run{};
        /// The store is not asked before then.
        async::time_point next_look{};
        bool is_being_submitted = false;
    };

    std::list<entry> entries_;
    side_threads thread_{"sluice-schedule", 1};
};

}  // namespace sluice::detail::jobs
