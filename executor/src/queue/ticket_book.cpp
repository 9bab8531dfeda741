#include "queue/ticket_book.hpp"

#include <algorithm>
#include <utility>

#include "installed_backend.hpp"

namespace sluice::detail {

void ticket_book::begin_generation(bool has_spare_workers) noexcept {
    ++order_->usual_lane.generation;
    tickets_ = {};
    running_on_old_backends_ = running_;
    running_on_old_spares_ = running_on_spares_;
    has_spare_workers_ = has_spare_workers;
    has_withheld_ = false;
}

/// A job uses the ticket of a cancelled one only if there are plenty and no worker is idle. A backend with a
/// queue for each worker may have left a spare ticket behind a long job.
bool ticket_book::needs_ticket(lane& target, priority level) const noexcept {
    const std::ptrdiff_t spare = target.at(level).spare_tickets();
    if (spare <= 0 || target.spare_tickets() <= 0) {
        return true;
    }
    const std::size_t workers = policy_->served_by.workers;
    const bool may_help = std::cmp_less(spare, workers) || order_->running().jobs < workers;
    return may_help && !has_too_many(level);
}

/// A spare ticket serves only its own affinity. With every worker stuck, clients that give up and retry with
/// new affinities would otherwise fill the memory with tickets.
bool ticket_book::has_too_many(priority level) const noexcept {
    return tickets_[index_of(level)] >=
           order_->waiting().jobs + std::max<std::size_t>(16 * policy_->limits.max_queue, 4096);
}

void ticket_book::on_issue(lane& target, priority level) noexcept {
    ++target.at(level).tickets;
    tickets_[index_of(level)] += is_present(target) ? 1U : 0U;
}

void ticket_book::on_return(lane& from, priority level) noexcept {
    --from.at(level).tickets;
    if (is_present(from)) {
        --tickets_[index_of(level)];
    }
    order_->erase_if_unused(from);
}

queue_entry* ticket_book::next_for(lane& from, priority level) const noexcept {
    lane::level_queue* const queue = mixes_levels(from) ? from.next_level() : &from.at(level);
    return queue ? order_->next(*queue) : nullptr;
}

queue_entry* ticket_book::victim_of_drop(lane& from, priority level) const noexcept {
    lane::level_queue* const queue =
        mixes_levels(from) && from.at(level).jobs() == 0 ? from.next_level() : &from.at(level);
    if (!queue || (mixes_levels(from) ? from.spare_tickets() : queue->spare_tickets()) > 0) {
        return nullptr;
    }
    const auto by_jobs = [](const fair_node& each) { return each.waiting.jobs; };
    return &static_cast<queue_entry&>(queue->clients.largest(by_jobs).routes.largest(by_jobs).jobs.back());
}

void ticket_book::on_start(const queue_entry& job) noexcept {
    running_ += job.size.jobs;
    running_on_old_backends_ += is_present(*job.its_lane) ? 0 : job.size.jobs;
    if (job.its_lane->key.affinity == spare_affinity) {
        running_on_spares_ += job.size.jobs;
        running_on_old_spares_ += is_present(*job.its_lane) ? 0 : job.size.jobs;
    }
}

void ticket_book::on_finish(const queue_entry& job) noexcept {
    running_ -= job.size.jobs;
    running_on_old_backends_ -= is_present(*job.its_lane) ? 0 : job.size.jobs;
    if (job.its_lane->key.affinity == spare_affinity) {
        running_on_spares_ -= job.size.jobs;
        running_on_old_spares_ -= is_present(*job.its_lane) ? 0 : job.size.jobs;
    }
}

bool ticket_book::withhold(const lane& from) noexcept {
    if (from.key.affinity && from.key.affinity != spare_affinity) {
        return false;  // Pinned streams may keep the old workers busy for long.
    }
    const std::size_t uncounted = has_spare_workers_ ? running_on_old_spares_ : 0;
    const bool lacks_room = is_present(from) && running_on_old_backends_ > uncounted &&
                            running_ - uncounted >= policy_->served_by.workers;
    has_withheld_ = has_withheld_ || lacks_room;
    return lacks_room;
}

std::vector<ticket_book::missing_ticket> ticket_book::take_withheld(bool takes_all) {
    // While old backends are still at work, most would find no room.
    has_withheld_ = !takes_all && running_on_old_backends_ > 0;
    std::vector<missing_ticket> missing;
    for (std::size_t index = priority_count; index-- > 0;) {
        for (auto& [key, each] : order_->lanes()) {
            const std::ptrdiff_t lack = is_present(each) ? -each.levels[index].spare_tickets() : 0;
            if (lack > 0) {
                missing.insert(missing.end(), has_withheld_ ? 1 : static_cast<std::size_t>(lack),
                               {&each, static_cast<priority>(index)});
            }
        }
    }
    return missing;
}

}  // namespace sluice::detail
