#pragma once

#include <map>
#include <optional>
#include <span>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/executor/detail/job.hpp>
#include <sluice/server/snapshot.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail {

/// Which clients and routes ask for the executors' time, and which get it. Its memory is fixed. An I/O thread
/// leaves a request out rather than wait. Safe from any thread.
class work_shares {
public:
    /// Notes whose job it is, for `charge_running`.
    void on_background_job(exchange& begun);
    void on_response(exchange& answered, bool is_refused, async::time_point now);

    /// A background job can take hours, so it is charged as it goes.
    void charge_running(const std::string& executor, std::span<const running_job> running,
                        async::time_point now);
    /// Makes the past count for less.
    void fade(double factor);
    /// Gives the view its clients and routes.
    void fill(snapshot::executor_view& view) const;

private:
    /// All but `id` and `name` fade.
    struct account {
        std::uint64_t id = 0;
        std::string name{};
        double seconds = 0;
        /// With an estimate for the jobs that have not run.
        double seconds_asked = 0;
        double runs = 0;
        double jobs = 0;
        double refusals = 0;

        void add(const account& more) noexcept;
        void fade(double factor) noexcept;
    };

    struct ledger {
        account all{};
        std::vector<account> clients{};
        std::vector<account> routes{};
        /// Running background jobs have been charged until then.
        async::time_point charged_until{};
    };

    struct run {
        async::time_point started;
        async::time_point finished;
        std::size_t sharers = 1;
    };

    void charge(const std::string& executor, exchange& asked, std::optional<run> ran, bool is_refused);

    mutable async::detail::checked_mutex mutex_;
    std::map<std::string, ledger> ledgers_;
};

}  // namespace sluice::detail
