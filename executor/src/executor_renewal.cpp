// Gives a running executor new worker state.

#include <fmt/format.h>

#include "executor_plan.hpp"

namespace sluice::detail {

void executor_set::renew(const options& section, const std::string& name, const worker_state* only,
                         process_role role) {
    std::unique_lock lock{mutex_};
    const executor& target = *entry_for(name).instance;
    const std::shared_ptr<installed_backend> present = entry_for(name).backend;
    lock.unlock();
    if (!present || present->remote) {
        throw std::logic_error{
            fmt::format("the executor '{}' has no workers in this process to renew. Restart those of the "
                        "redis backend in turn",
                        name)};
    }
    try {
        if (present->processes) {
            present->processes->renew();
        } else if (state_of(target).queue->has_pinned && present->traits.uses_affinity &&
                   present->traits.starts_workers) {
            // Live streams stay with the old workers, and so with their objects.
            plan successor;
            add_part(successor, name, section.section(name), role);
            plan::part& part = *successor.parts.front();
            part.start(starts_processes_);
            part.await_workers();
            lock.lock();
            ticket_batch moved = install(part);
            lock.unlock();
            std::move(moved).submit_all(target);
        } else {
            state_of(target).states->renew(only);
        }
    } catch (...) {
        const std::string why = fmt::format(
            "the renewal of the executor '{}' has stopped, and its remaining workers keep their objects: {}",
            name, async::detail::describe(std::current_exception()));
        throw renewal_stopped{why};
    }
    log_.info(fmt::format("the workers of the executor '{}' have new objects", name));
}

void executor_set::renew_changed(const plan& applied, const options& section) {
    for (const auto& part : applied.parts) {
        std::unique_lock lock{mutex_};
        entry& known = entry_for(part->name);
        lock.unlock();
        if (known.state_version != part->state_version && !applied.remote.contains(part->name)) {
            renew(section, part->name, nullptr, process_role::server);
        }
        known.state_version = part->state_version;
    }
}

}  // namespace sluice::detail
