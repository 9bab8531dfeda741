#pragma once

#include <map>
#include <memory>
#include <mutex>

#include <sluice/executor/detail/job_interrupter.hpp>
#include <sluice/metrics/detail/metric_changes.hpp>

#include "dispatch/processes/launch.hpp"
#include "dispatch/processes/served_call.hpp"

namespace sluice::detail {

/// What a worker process does. One thread runs the jobs. An event loop beside it sets their stop tokens, and
/// runs the producers that are coroutines.
class job_server final : private job_interrupter::target {
public:
    using settings_taker = async::unique_function<void(std::string_view packed)>;

    job_server(const service& served, async::io_context& loop, blocking_link jobs,
               stored_job_signals& signals, settings_taker take_settings);
    job_server(const job_server&) = delete;
    job_server& operator=(const job_server&) = delete;

    /// For the worker's thread, until the server dismisses it. It calls `on_ready` first.
    void serve(executor& own, const async::unique_function<void()>& on_ready);
    /// For the loop, until the server has gone.
    task<> follow_orders(descriptor orders);

private:
    using call_pointer = std::shared_ptr<served_call>;

    void run_jobs(message first, executor& own);
    void send_answer(const call_pointer& call, bool was_clean);
    void pull(const call_header& header, executor& own);
    void make_pieces(const call_pointer& call, const call_header& header, executor& own);
    task<> push_pieces(call_pointer call, descriptor socket);
    task<> await_piece(call_pointer call, std::shared_ptr<std::optional<message>> into);
    /// The message that ends a run of pieces. `failure` may be null.
    [[nodiscard]] message last_message(timeline& times, message_kind kind, const std::exception_ptr& failure);

    [[nodiscard]] call_pointer add(message job);
    [[nodiscard]] call_pointer find(std::uint64_t number);
    call_pointer remove(std::uint64_t number);
    void stop(std::uint64_t number, stop_reason why);

    /// Where interruptions go, if the work `pauses`.
    [[nodiscard]] job_interrupter::target* interrupted(bool pauses);
    void on_interrupt() noexcept override { jobs_.ping(message_kind::turn); }

    const service* served_;
    async::io_context* loop_;
    blocking_link jobs_;
    stored_job_signals* signals_;
    settings_taker take_settings_;
    std::unique_ptr<metric_changes> metrics_;
    std::shared_ptr<job_interrupter> interrupter_;

    std::mutex mutex_;
    std::map<std::uint64_t, call_pointer> calls_;
    std::uint64_t last_number_ = 0;
    /// Those that have overtaken their jobs.
    std::map<std::uint64_t, stop_reason> early_stops_;
};

}  // namespace sluice::detail
