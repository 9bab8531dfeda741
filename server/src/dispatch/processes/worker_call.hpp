#pragma once

#include <optional>
#include <span>
#include <stop_token>

#include "dispatch/processes/process_pool.hpp"

namespace sluice::detail {

/// When a request's handler may be killed.
struct call_limits {
    [[nodiscard]] static call_limits of(const isolated_request& asked);

    std::stop_token stop{};
    async::manual_clock* clock = nullptr;
    async::time_point deadline = no_deadline;
    bool is_killed_when_unwanted = false;
    std::optional<async::time_point> unwanted_since{};
};

/// Passes a request's stop on to the worker, for as long as it lives.
class stop_relay {
public:
    stop_relay(supervisor& supervision, pooled_process& process, std::uint64_t number,
               const request_data& req)
        : callback_{req.stop_token(), relay{&supervision, &process, number, &req}} {}

private:
    struct relay {
        void operator()() const {
            supervision->stop_call(process->shared_from_this(), number, req->stop_reason());
        }

        supervisor* supervision;
        pooled_process* process;
        std::uint64_t number;
        const request_data* req;
    };

    std::stop_callback<relay> callback_;
};

/// A thread's messages to and from the process that it holds, for one job. While it waits, it kills a process
/// that oversteps its limits. Its members throw `call_aborted`, and the process has then ended.
class worker_call {
public:
    struct call_aborted : worker_lost {
        call_aborted(const std::string& why, bool has_read) : worker_lost{why}, may_have_begun{has_read} {}

        bool may_have_begun;
    };

    /// `limits` has one for each request. `job` gets the progress of a background job.
    worker_call(process_pool& pool, pooled_process& process, std::span<call_limits> limits,
                stored_job_signals* job = nullptr) noexcept;
    ~worker_call();
    worker_call(const worker_call&) = delete;
    worker_call& operator=(const worker_call&) = delete;

    /// How many of the process's streams belong to these requests.
    std::size_t own_streams = 0;

    void send(const message_view& sent);
    [[nodiscard]] message receive();

    /// Calls `action`, after whose failure the process is of no use.
    template <class Action>
    auto guard(Action action) {
        try {
            return action();
        } catch (...) {
            give_up();
        }
    }

private:
    [[noreturn]] void give_up();
    [[noreturn]] void kill(exit_cause cause, std::string_view why);
    void watch();
    [[nodiscard]] std::optional<exit_cause> cause_to_kill(call_limits& limits, async::time_point now) const;

    process_pool* pool_;
    pooled_process* process_;
    std::span<call_limits> limits_;
    stored_job_signals* job_;
    std::uint64_t max_bytes_;
    async::time_point not_aborting_at_ = no_deadline;
    bool has_received_ = false;
    const blocking_link::waiting on_wait_ = [this] { watch(); };
};

}  // namespace sluice::detail
