#include "claim.hpp"

#include <sluice/executor/ticket.hpp>

namespace sluice {

namespace detail {

claim::~claim() {
    if (counted_in_) {
        --*counted_in_;
    }
}

void claim::run() noexcept {
    job* const taken = job_.exchange(nullptr);
    if (taken == nullptr) {
        return;
    }
    leave_queue();
    started = taken->home_->now();
    if (started + (is_probe ? async::duration{} : estimate->typical()) >= deadline) {
        end(*taken, job_end::expired);
        return;
    }
    accepted_by->at_work.add(weight);
    taken->work();
}

void claim::finish(async::time_point now) noexcept {
    finished = now;
    accepted_by->at_work.remove(weight);
    ended_ = true;
}

bool claim::revoke(job_end how) noexcept {
    job* const taken = job_.exchange(nullptr);
    if (taken == nullptr) {
        return false;
    }
    leave_queue();
    counted_in_ = accepted_by->revoked_tickets;
    ++*counted_in_;
    end(*taken, how);
    return true;
}

void claim::leave_queue() noexcept {
    accepted_by->waiting_at[static_cast<std::size_t>(level)].remove(weight);
}

void claim::end(job& taken, job_end how) noexcept {
    ended_ = true;
    taken.end(how);
}

}  // namespace detail

ticket::~ticket() {
    if (claim_) {
        claim_->revoke(detail::job_end::shed);
    }
}

void ticket::operator()() noexcept {
    if (const auto held = std::move(claim_)) {
        held->run();
    }
}

priority ticket::level() const noexcept {
    return claim_->level;
}

std::optional<std::uint64_t> ticket::affinity() const noexcept {
    return claim_->affinity;
}

}  // namespace sluice
