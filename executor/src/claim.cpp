#include "claim.hpp"

#include <sluice/executor/ticket.hpp>

#include "admission.hpp"

namespace sluice {

namespace detail {

claim::~claim() {
    if (counted_in_) {
        --*counted_in_;
    }
}

void claim::accept(backlog& into, installed_backend& runner) noexcept {
    accepted_by_ = &into;
    backend = &runner;
    into.waiting_at[static_cast<std::size_t>(level)].add(weight);
    job_.load()->on_accepted(estimate->typical());
}

/// Takes the job, unless it was revoked or is out of time.
job* claim::begin(bool must_fit) noexcept {
    job* const taken = job_.exchange(nullptr);
    if (taken == nullptr) {
        return nullptr;
    }
    leave_queue();
    started = taken->home_->now();
    if (started + (must_fit ? estimate->typical() : async::duration{}) >= deadline ||
        !leave_waiting(phase::running)) {
        end(*taken, job_end::expired);
        return nullptr;
    }
    accepted_by_->at_work.add(weight);
    return taken;
}

void claim::run() noexcept {
    if (job* const taken = begin(!is_probe)) {
        taken->work();
    }
}

std::optional<parcel> claim::pack(std::size_t max_bytes) const {
    const job* const waiting = job_;
    return waiting ? waiting->pack(max_bytes) : std::nullopt;
}

bool claim::begin_elsewhere() noexcept {
    elsewhere_ = begin(false);
    return elsewhere_ != nullptr;
}

void claim::finish_elsewhere(std::optional<std::string_view> answer) noexcept {
    try {
        if (answer) {
            elsewhere_->unpack(*answer);
        }
        elsewhere_->finish();
    } catch (...) {
        fail_elsewhere(job_end::lost, "the worker's answer cannot be decoded");
    }
}

void claim::fail_elsewhere(job_end how, std::string why) noexcept {
    elsewhere_->failure_ = std::move(why);
    finish(elsewhere_->home_->now());
    elsewhere_->end(how);
}

void claim::finish(async::time_point now) noexcept {
    finished = now;
    accepted_by_->at_work.remove(weight);
    phase_ = phase::ended;
}

bool claim::revoke(job_end how, std::string why) noexcept {
    job* const taken = job_.exchange(nullptr);
    if (taken == nullptr) {
        return false;
    }
    leave_queue();
    taken->failure_ = std::move(why);
    counted_in_ = backend->revoked_tickets;
    ++*counted_in_;
    end(*taken, how);
    return true;
}

bool claim::expire() noexcept {
    // A worker that has taken the job, but not begun it, is left to end it.
    return !revoke(job_end::expired) && !leave_waiting(phase::ended) && phase_ == phase::running;
}

bool claim::leave_waiting(phase next) noexcept {
    phase expected = phase::waiting;
    return phase_.compare_exchange_strong(expected, next);
}

void claim::leave_queue() noexcept {
    accepted_by_->waiting_at[static_cast<std::size_t>(level)].remove(weight);
}

void claim::end(job& taken, job_end how) noexcept {
    phase_ = phase::ended;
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
