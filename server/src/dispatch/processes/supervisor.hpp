#pragma once

#include <memory>
#include <string>

#include "dispatch/processes/process_meter.hpp"
#include "dispatch/processes/process_roster.hpp"
#include "plumbing/loop_thread.hpp"

namespace sluice::detail {

/// The app, as its worker processes need it. Safe from any thread.
class worker_host {
public:
    /// By the app's clock, which a test can hold while a worker starts.
    [[nodiscard]] virtual async::time_point now() const noexcept = 0;
    /// For a `worker_config`.
    [[nodiscard]] virtual std::size_t app_number() const noexcept = 0;
    [[nodiscard]] virtual std::string initial_settings() const = 0;
    /// Null before the first reload.
    [[nodiscard]] virtual std::shared_ptr<const std::string> reloaded_settings() const noexcept = 0;
    /// Makes a call that a worker has passed on. It may block.
    [[nodiscard]] virtual std::string reply_to(std::string_view question) = 0;

protected:
    ~worker_host() = default;
};

/// The thread that starts a pool's processes, talks to them outside their jobs, and sees them end.
class supervisor {
public:
    /// It only reads the settings.
    supervisor(const process_setup& setup, const service& served, worker_host& host, process_roster& roster,
               process_meter& meter);
    /// Ends all processes.
    ~supervisor();
    supervisor(const supervisor&) = delete;
    supervisor& operator=(const supervisor&) = delete;

    void start();
    /// Begins to end all processes.
    void close() noexcept;

    // These never wait, so an I/O thread may call them.
    void review_soon();
    void stop_call(std::shared_ptr<pooled_process> process, std::uint64_t number, stop_reason why);
    /// The process stays parked until it confirms. If it `may_be_killed` and does not, a producer has blocked
    /// it.
    void close_stream(std::shared_ptr<pooled_process> process, std::uint64_t number, bool may_be_killed);

private:
    using pointer = std::shared_ptr<pooled_process>;

    struct running {
        explicit running(supervisor& owner);

        async::io_context loop;
        async::timer next_try;
        async::timer extras_check;
        loop_thread thread{loop};
    };

    void review();
    void launch();
    void fail_start(const std::string& why);
    void on_ready(pooled_process& process);
    /// Keeps the loop running until `work` has ended.
    task<> count(task<> work);
    task<> supervise(pointer process);
    task<> send_orders(pointer process);
    bool kill_if_blocked(pooled_process& process, std::size_t closed_streams);
    task<> reply_to_questions(async_link& link);

    const process_setup* setup_;
    const service* served_;
    worker_host* host_;
    process_roster* roster_;
    process_meter* meter_;
    std::chrono::milliseconds start_timeout_;

    std::size_t tasks_ = 0;
    async::time_point next_start_;
    int failed_starts_ = 0;
    bool has_been_ready_ = false;
    bool checks_extras_ = false;
    bool is_closing_ = false;
    std::unique_ptr<running> running_;
};

}  // namespace sluice::detail
