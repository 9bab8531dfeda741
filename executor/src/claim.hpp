#pragma once

#include <atomic>

#include <boost/intrusive/list_hook.hpp>

#include <sluice/executor/detail/job.hpp>

#include "backlog.hpp"
#include "cost_estimate.hpp"

namespace sluice::detail {

struct installed_backend;

/// What an accepted job shares with its ticket. Whoever takes it first decides how the job ends; to
/// everyone else the job, and all that the members point to, may be gone already.
class claim
    : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    claim(job& owner, const job_terms& terms, async::time_point now) noexcept
        : level{terms.level},
          affinity{terms.affinity},
          weight{1, terms.bytes},
          submitted{now},
          job_{&owner} {}
    ~claim();

    /// Runs the job, unless it was revoked or can no longer finish in time.
    void run() noexcept;
    /// For the job, once its work is done.
    void finish(async::time_point now) noexcept;
    /// Ends the job without running it. False if it was too late for that.
    bool revoke(job_end how) noexcept;

    [[nodiscard]] bool is_running() const noexcept { return job_ == nullptr && !ended_; }

    const priority level;
    const std::optional<std::uint64_t> affinity;

    // Set by admission, before there is a ticket.
    load weight;
    async::time_point deadline = async::time_point::max();
    bool is_probe = false;
    backlog* accepted_by = nullptr;
    cost_estimate* estimate = nullptr;
    installed_backend* backend = nullptr;

    const async::time_point submitted;
    async::time_point started;
    async::time_point finished;

private:
    void leave_queue() noexcept;
    void end(job& taken, job_end how) noexcept;

    std::atomic<job*> job_;
    std::atomic<bool> ended_{false};
    std::shared_ptr<std::atomic<std::size_t>> counted_in_;  // Once it is revoked.
};

}  // namespace sluice::detail
