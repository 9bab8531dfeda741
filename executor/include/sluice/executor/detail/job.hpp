#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/async/detail/queued_job.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/executor/priority.hpp>

namespace sluice {

class executor;

namespace detail {

class claim;
class convoy;

/// How a job ended. The first four are for accepted jobs; the others say why one was refused.
enum class job_end : std::uint8_t { ran, cancelled, expired, shed, queue_full, bytes_full, too_late };

inline constexpr std::size_t job_end_count = 7;

/// Jobs of one kind are expected to cost alike. The members only have to differ between kinds.
struct job_kind {
    std::uintptr_t owner = 0;
    std::uintptr_t step = 0;

    auto operator<=>(const job_kind&) const = default;
};

struct job_terms {
    job_kind kind{};
    priority level = priority::normal;
    std::optional<std::uint64_t> affinity{};
    /// The memory that it holds while it waits.
    std::size_t bytes = 0;
    /// What the deadline counts from; by default, the submission.
    std::optional<async::time_point> arrival{};
    /// In place of the executor's. Zero is none.
    std::optional<async::duration> deadline{};
};

/// Work that goes from its home, an `io_context`, to an executor and back. All but `work` and `finish`
/// happens on the home's thread. Once submitted it must live until `on_end`, and can then be used again.
class job {
public:
    job(const job&) = delete;
    job& operator=(const job&) = delete;

    void submit(executor& target, const job_terms& terms);

    /// Cancels it if it is still waiting. False if it has no work left to be stopped.
    bool withdraw() noexcept;

protected:
    /// `company`, if given, belongs to the same home.
    explicit job(async::io_context& home, convoy* company = nullptr) noexcept;
    ~job() = default;

    /// On the worker. It calls `finish`, then or later.
    virtual void work() noexcept = 0;
    /// The deadline has passed while it was running.
    virtual void on_overrun() = 0;
    /// Called once for each `submit`, and never from inside it.
    virtual void on_end(job_end how) = 0;

    /// Sends the job home. The calling thread must leave it alone afterwards.
    void finish() noexcept;

    /// For `work` to ask.
    [[nodiscard]] std::string_view backend_name() const noexcept;
    /// Why it did not run, naming the setting.
    [[nodiscard]] std::string explain(job_end how) const;

private:
    friend claim;
    friend convoy;

    void on_accepted(async::duration typical_cost) noexcept;
    void end(job_end how) noexcept;
    void come_home();
    void on_deadline();

    async::io_context* home_;
    convoy* company_;
    executor* executor_ = nullptr;
    std::shared_ptr<claim> claim_;  // While it is away, if it was accepted.
    job_end end_ = job_end::ran;
    bool in_convoy_ = false;
    bool withdrawn_ = false;
    bool has_own_deadline_ = false;
    async::timer deadline_;
    async::detail::member_job<job, &job::come_home> homecoming_{*this};
};

}  // namespace detail
}  // namespace sluice
