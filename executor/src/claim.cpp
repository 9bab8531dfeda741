#include "claim.hpp"

#include <sluice/executor/ticket.hpp>

namespace sluice {

void detail::claim::run() noexcept {
    if (job* const taken = job_.exchange(nullptr)) {
        taken->work();
    }
}

bool detail::claim::revoke(job_end how) noexcept {
    job* const taken = job_.exchange(nullptr);
    if (taken) {
        taken->end(how);
    }
    return taken != nullptr;
}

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
