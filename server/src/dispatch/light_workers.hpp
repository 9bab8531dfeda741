#pragma once

#include <array>
#include <atomic>

#include <sluice/async/io_context.hpp>
#include <sluice/executor/detail/request_context.hpp>
#include <sluice/executor/executor.hpp>

#include "http/routing/later_step_history.hpp"

namespace sluice::detail {

struct request_data;

/// What a request's options say of its turn in a queue.
[[nodiscard]] inline job_options without_deadline(job_options options) noexcept {
    options.affinity.reset();
    options.arrival.reset();
    options.timeout.reset();
    options.caller_timeout.reset();
    options.bytes = options.bytes_on_disk = 0;  // The server's own limits count them.
    return options;
}

/// The two executors that take long work off the I/O threads for light routes. Each starts when it is first
/// needed. Safe from any thread, except `enable`.
class light_workers {
public:
    enum class pool : std::uint8_t { cpu, waiting };
    /// Work of each kind has its own cost.
    enum class work : std::uint8_t { handler = 1, large_request, reading, writing, compressing };

    /// Before any request. `control` starts the threads. `takes_user_code` is false if the application relies
    /// on having a single I/O thread.
    void enable(async::io_context& control, executor_set& executors, bool takes_user_code) noexcept;
    void disable() noexcept { control_ = nullptr; }
    [[nodiscard]] bool is_enabled() const noexcept { return control_ != nullptr; }
    [[nodiscard]] bool takes_user_code() const noexcept { return takes_user_code_ && is_enabled(); }

    /// For the request's I/O thread. It is like a step, but for what would make a light route heavy for its
    /// client: it has no deadline, and a half-close does not cancel it.
    /// With `later`, it is never refused: the route's next requests are judged for it before they begin.
    task<> run(pool where, work what, const request_context& of_request, step_body body,
               later_step_history* later = nullptr);
    /// For work that every thread can do: on a CPU worker if it `is_large`, and else as a slice of bulk work.
    task<> run_bulk(bool is_large, work what, const request_data& req, step_body body);

private:
    task<executor*> start(pool where);

    std::atomic<async::io_context*> control_{nullptr};
    executor_set* executors_ = nullptr;
    bool takes_user_code_ = false;
    std::array<std::atomic<executor*>, 2> started_{};
};

}  // namespace sluice::detail
