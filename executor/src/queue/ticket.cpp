#include <memory>

#include <sluice/executor/ticket.hpp>

#include "queue/job_queue.hpp"

namespace sluice {

static_assert(sizeof(ticket) <= 5 * sizeof(std::uint64_t));

ticket& ticket::operator=(ticket&& other) noexcept {
    if (this != &other) {
        std::destroy_at(this);
        std::construct_at(this, std::move(other));
    }
    return *this;
}

void ticket::drop() noexcept {
    queue_->drop_ticket(*lane_, level_);
}

void ticket::operator()() noexcept {
    if (const auto queue = std::move(queue_)) {
        queue->run_ticket(*lane_, level_);
    }
}

}  // namespace sluice
