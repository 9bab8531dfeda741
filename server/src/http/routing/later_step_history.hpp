#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace sluice {
class executor;
}

namespace sluice::detail {

/// The executors that a route's requests reach only once it is too late to refuse them: in a stream, or after
/// a job elsewhere. New requests are checked against them before the handler runs. Safe from any thread. A
/// race costs at most one request that is judged wrongly.
class later_step_history {
public:
    /// `unjudged` may be null.
    void learn(executor* unjudged, bool is_of_stream) noexcept;
    /// Counts an admitted request. An executor that many in a row have not used is forgotten.
    void on_admitted() noexcept;

    [[nodiscard]] bool is_known() const noexcept { return is_known_.load(std::memory_order_relaxed); }
    /// Whether a stream of the route has ever awaited a step.
    [[nodiscard]] bool has_streams() const noexcept { return has_streams_.load(std::memory_order_relaxed); }

    struct entry {
        std::atomic<executor*> target{nullptr};
        std::atomic<std::uint32_t> requests_since_use{0};
    };
    using entry_list = std::array<entry, 4>;
    [[nodiscard]] const entry_list& entries() const noexcept { return entries_; }

private:
    std::atomic<bool> is_known_{false};
    std::atomic<bool> has_streams_{false};
    entry_list entries_{};
};

}  // namespace sluice::detail
