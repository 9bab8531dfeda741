#pragma once

#include <algorithm>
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
        : level{std::min(terms.level, priority::highest)},
          affinity{terms.affinity},
          weight{1, terms.bytes},
          submitted{now},
          job_{&owner} {}
    ~claim();

    /// For admission, before any other thread can reach the claim.
    void accept(backlog& into, installed_backend& runner) noexcept;
    /// Runs the job, unless it was revoked or can no longer finish in time.
    void run() noexcept;
    /// For the job, once its work is done.
    void finish(async::time_point now) noexcept;
    /// Ends the job without running it. False if it was too late for that.
    bool revoke(job_end how, std::string why = {}) noexcept;
    /// On the job's home, before it is sent to another process. Nothing if it cannot travel, or was revoked.
    [[nodiscard]] std::optional<parcel> pack(std::size_t max_bytes) const;
    /// From its submission to its deadline.
    [[nodiscard]] std::optional<async::duration> time_allowed() const noexcept {
        return deadline == async::time_point::max() ? std::nullopt : std::optional{deadline - submitted};
    }

    /// In place of `run`, once another process has begun the job. If this is true, one of the next two must
    /// follow.
    [[nodiscard]] bool begin_elsewhere() noexcept;
    void finish_elsewhere(std::optional<std::string_view> answer) noexcept;
    void fail_elsewhere(job_end how, std::string why) noexcept;
    /// Keeps the job from beginning, as its deadline has come. True if it is running already.
    [[nodiscard]] bool expire() noexcept;

    [[nodiscard]] bool has_ended() const noexcept { return phase_ == phase::ended; }

    const priority level;
    const std::optional<std::uint64_t> affinity;

    // Set by admission, before there is a ticket.
    load weight;
    async::time_point deadline = async::time_point::max();
    bool is_probe = false;
    cost_estimate* estimate = nullptr;
    installed_backend* backend = nullptr;
    /// For a remote backend to know it by.
    std::uint64_t number = 0;

    const async::time_point submitted;
    async::time_point started;
    async::time_point finished;

private:
    enum class phase : std::uint8_t { waiting, running, ended };

    [[nodiscard]] job* begin(bool must_fit) noexcept;
    bool leave_waiting(phase next) noexcept;
    void leave_queue() noexcept;
    void end(job& taken, job_end how) noexcept;

    std::atomic<job*> job_;
    job* elsewhere_ = nullptr;
    std::atomic<phase> phase_{phase::waiting};
    backlog* accepted_by_ = nullptr;
    std::shared_ptr<std::atomic<std::size_t>> counted_in_;  // Once it is revoked.
};

}  // namespace sluice::detail
