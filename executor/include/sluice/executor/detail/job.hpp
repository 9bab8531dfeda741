#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <sluice/async/detail/queued_job.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/executor/priority.hpp>

namespace sluice {

class executor;

namespace detail {

class claim;
struct installed_backend;

/// How a job ended.
enum class job_end : std::uint8_t { ran, shed };

struct job_terms {
    priority level = priority::normal;
    std::optional<std::uint64_t> affinity{};
};

/// Work that goes from its home, an `io_context`, to an executor and back. All but `work` and `finish`
/// happens on the home's thread. Once submitted it must live until `on_end`, and can then be used again.
class job {
public:
    job(const job&) = delete;
    job& operator=(const job&) = delete;

    void submit(executor& target, const job_terms& terms);

protected:
    explicit job(async::io_context& home) noexcept : home_{&home} {}
    ~job() = default;

    /// On the worker. It calls `finish`, then or later.
    virtual void work() noexcept = 0;
    /// Called once for each `submit`, and never from inside it.
    virtual void on_end(job_end how) = 0;

    /// Sends the job home. The calling thread must leave it alone afterwards.
    void finish() noexcept { end(job_end::ran); }
    /// For `work` to ask.
    [[nodiscard]] std::string_view backend_name() const noexcept;

private:
    friend claim;

    void end(job_end how) noexcept;
    void come_home();

    async::io_context* home_;
    executor* executor_ = nullptr;
    installed_backend* backend_ = nullptr;
    job_end end_ = job_end::ran;
    async::detail::member_job<job, &job::come_home> homecoming_{*this};
};

}  // namespace detail
}  // namespace sluice
