#pragma once

#include <array>
#include <vector>

#include "fairness/admission_policy.hpp"

namespace sluice::detail {

/// Counts the tickets that backends hold, so that each waiting job has one and few are spare. A change of
/// backend begins a new generation of them. It has no clock, lock or thread.
class ticket_book {
public:
    struct missing_ticket {
        lane* for_lane;
        priority level;
    };

    ticket_book(fair_order& order, const admission_policy& policy) noexcept
        : order_{&order}, policy_{&policy} {}

    [[nodiscard]] std::size_t generation() const noexcept { return order_->usual_lane.generation; }
    void begin_generation(bool has_spare_workers) noexcept;

    /// For a job that is about to be added.
    [[nodiscard]] bool needs_ticket(lane& target, priority level) const noexcept;
    [[nodiscard]] bool has_too_many(priority level) const noexcept;
    void on_issue(lane& target, priority level) noexcept;
    /// It may destroy the lane.
    void on_return(lane& from, priority level) noexcept;

    /// The job that a ticket would run. Null if there is none.
    [[nodiscard]] queue_entry* next_for(lane& from, priority level) const noexcept;
    /// The job that is left without a ticket if this one is dropped. Null if there is none.
    [[nodiscard]] queue_entry* victim_of_drop(lane& from, priority level) const noexcept;

    // The jobs of local backends. `threads` bounds an old and a new one together, or reloads in a row would
    // multiply it.

    void on_start(const queue_entry& job) noexcept;
    void on_finish(const queue_entry& job) noexcept;
    /// Whether a ticket must be used up without running a job, because old backends leave no room for one.
    [[nodiscard]] bool withhold(const lane& from) noexcept;
    [[nodiscard]] bool has_withheld() const noexcept { return has_withheld_; }
    /// Those that may find room now that a job has finished, or all of them.
    [[nodiscard]] std::vector<missing_ticket> take_withheld(bool takes_all);

private:
    [[nodiscard]] bool is_present(const lane& subject) const noexcept {
        return subject.key.generation == generation();
    }
    /// Whether any ticket of the lane may serve any level, as least shares require. An old lane may have had
    /// them.
    [[nodiscard]] bool mixes_levels(const lane& subject) const noexcept {
        return order_->min_share_percent > 0 || !is_present(subject);
    }

    fair_order* order_;
    const admission_policy* policy_;
    std::array<std::size_t, priority_count> tickets_{};  // Only those of the present generation.
    std::size_t running_ = 0;
    std::size_t running_on_old_backends_ = 0;
    /// Those on spare workers. On an old backend, they count only against a `threads` that the user has set.
    std::size_t running_on_spares_ = 0;
    std::size_t running_on_old_spares_ = 0;
    bool has_spare_workers_ = false;
    bool has_withheld_ = false;
};

}  // namespace sluice::detail
