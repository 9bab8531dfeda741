#pragma once

#include <atomic>

#include <sluice/executor/detail/job.hpp>

namespace sluice::detail {

/// What a ticket and its job share. Whoever takes it first decides how the job ends; to everyone else
/// the job may be gone already.
class claim {
public:
    claim(job& owner, const job_terms& terms) noexcept
        : level{terms.level}, affinity{terms.affinity}, job_{&owner} {}

    void run() noexcept;
    /// Ends the job without running it. False if it was too late for that.
    bool revoke(job_end how) noexcept;

    const priority level;
    const std::optional<std::uint64_t> affinity;

private:
    std::atomic<job*> job_;
};

}  // namespace sluice::detail
