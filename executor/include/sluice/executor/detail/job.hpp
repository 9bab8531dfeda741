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
#include <sluice/executor/detail/remote.hpp>
#include <sluice/executor/priority.hpp>

namespace sluice {

class executor;

namespace detail {

class claim;
class convoy;

enum class job_end : std::uint8_t {
    // Once it was accepted.
    ran,
    cancelled,
    expired,
    shed,
    // Why it was refused.
    queue_full,
    bytes_full,
    too_late,
    // On its way to another process.
    unsendable,
    unavailable,  ///< It has not run.
    lost,         ///< It may have.
};

inline constexpr std::size_t job_end_count = 10;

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
    /// What it would add to that by travelling.
    std::size_t bytes_on_disk = 0;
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

    /// `terms` must last until `on_end`.
    void submit(executor& target, const job_terms& terms);

    /// Cancels it if it is still waiting. False if it has no work left to be stopped.
    bool withdraw() noexcept;

protected:
    /// `company`, if given, belongs to the same home.
    explicit job(async::io_context& home, convoy* company = nullptr) noexcept;
    ~job() = default;

    /// On the worker. It calls `finish`, then or later.
    virtual void work() noexcept = 0;
    /// In place of `work`, for another process. Nothing if it cannot travel, or not within that size.
    [[nodiscard]] virtual std::optional<parcel> pack(std::size_t /*max_bytes*/) const { return std::nullopt; }
    /// Takes that process's answer, on any thread. Throws if it makes no sense.
    virtual void unpack(std::string_view /*answer*/) {}
    /// The deadline has passed while it was running.
    virtual void on_overrun() = 0;
    /// Called once for each `submit`, and never from inside it.
    virtual void on_end(job_end how) = 0;

    /// Sends the job home. The calling thread must leave it alone afterwards.
    void finish() noexcept;

    /// For `work` to ask.
    [[nodiscard]] std::string_view backend_name() const noexcept;
    /// The executor that it went to last, which may be a fallback.
    [[nodiscard]] executor& runner() const noexcept { return *executor_; }
    /// Why it did not run, naming the setting.
    [[nodiscard]] std::string explain(job_end how) const;

private:
    friend claim;
    friend convoy;

    void enter(executor& target, const job_terms& terms);
    void on_accepted(async::duration typical_cost) noexcept;
    void recall() noexcept;
    void end(job_end how) noexcept;
    void come_home();
    void on_deadline();

    async::io_context* home_;
    convoy* company_;
    executor* executor_ = nullptr;
    const job_terms* terms_ = nullptr;
    std::string failure_;           // What a remote backend has said.
    std::shared_ptr<claim> claim_;  // While it is away, if it was accepted.
    job_end end_ = job_end::ran;
    bool in_convoy_ = false;
    bool withdrawn_ = false;
    async::timer deadline_;
    async::detail::member_job<job, &job::come_home> homecoming_{*this};
};

}  // namespace detail
}  // namespace sluice
