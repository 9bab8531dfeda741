#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <sluice/executor/priority.hpp>

namespace sluice {

namespace detail {
class claim;
class remote_backend;
}  // namespace detail

/// What a backend queues: the right to run one job. The job itself stays with the executor, which may
/// take it back at any time; the ticket then does nothing. A ticket can be moved to any thread, and may
/// outlive its app.
class ticket {
public:
    explicit ticket(std::shared_ptr<detail::claim> claim) noexcept : claim_{std::move(claim)} {}
    ticket(ticket&&) noexcept = default;
    ticket& operator=(ticket&& other) noexcept {
        const ticket replaced{std::exchange(claim_, std::move(other.claim_))};
        return *this;
    }
    /// Sheds the job unless it has run: its client gets a 503.
    ~ticket();

    /// Runs the job on the calling thread, and leaves the ticket empty.
    void operator()() noexcept;

    [[nodiscard]] priority level() const noexcept;
    /// Equal for jobs that would gain from running on the same worker.
    [[nodiscard]] std::optional<std::uint64_t> affinity() const noexcept;

private:
    friend detail::remote_backend;
    std::shared_ptr<detail::claim> claim_;
};

}  // namespace sluice
