#include "runtime/budget_sizing.hpp"

#include "plumbing/system_memory.hpp"

namespace sluice::detail {

void start_memory_budget(service& served) {
    memory_budget& budget = served.memory;
    if (budget.is_configured()) {
        return;
    }
    budget.configure(served.bounds);
    served.metrics.watch("sluice_memory_budget_bytes", "The memory that clients may make the server hold.",
                         {}, [&budget] { return static_cast<double>(budget.size()); });
    static constexpr auto names =
        std::to_array<const char*>({"bodies", "unread", "unsent", "messages", "connections", "sockets",
                                    "tmpfs", "jobs", "spare", "cache"});
    static_assert(names.size() == static_cast<std::size_t>(memory_use::files));
    for (std::size_t index = 0; index < names.size(); ++index) {
        served.metrics.watch("sluice_memory_held_bytes", "The part of the budget that is in use.",
                             {{"use", names[index]}}, [&budget, use = static_cast<memory_use>(index)] {
                                 return static_cast<double>(budget.used(use));
                             });
    }
}

budget_follower::budget_follower(async::io_context& loop, const service& served)
    : budget_{&served.memory}, processes_{&served.processes}, timer_{loop, [this] { follow(); }} {
    follow();
}

void budget_follower::follow() {
    timer_.expire_after(std::chrono::seconds{2});
    const std::uint64_t resident = private_resident_bytes();
    if (resident == 0) {
        return;  // There is no descriptor to read it with.
    }
    min_resident_ = std::min(min_resident_, resident);
    const std::uint64_t own = std::max(min_resident_, resident - std::min(resident, budget_->used()));
    // What is there at only one look is a running handler's.
    const std::uint64_t lasting = std::min(own, std::exchange(last_own_, own));
    // A limit that could not be read looks like none, so a rise must be seen twice.
    const std::uint64_t limit = system_memory_limit();
    budget_->resize(memory_budget::usual_size(std::min(limit, std::exchange(last_limit_, limit)),
                                              lasting + processes_->bytes_at_start));
}

}  // namespace sluice::detail
