#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <sluice/async/signal.hpp>
#include <sluice/async/timer.hpp>

#include "dispatch/request_source.hpp"
#include "runtime/configuration.hpp"
#include "runtime/periodic_job.hpp"

namespace sluice::detail {

/// An app from its settings to the end of its last thread. While it serves, a control thread of its
/// own does whatever may block, and shares its ownership: a handler that never returns keeps it alive,
/// but does not keep its owner waiting.
class lifecycle : public std::enable_shared_from_this<lifecycle> {
public:
    lifecycle(settings given, app_options options);

    void start(bool handles_signals);
    void stop() noexcept;
    void wait();
    /// Does the main context's work until the app has stopped.
    void run_main() noexcept;
    bool poll();
    void reload(const settings* changed);
    /// The owner's last call.
    void leave() noexcept;
    /// Gets all but the listener and the I/O threads going, and gives the context that stands in for those.
    [[nodiscard]] async::io_context& prepare_for_test();
    [[nodiscard]] std::unique_ptr<async::io_context> make_context() const;
    /// Throws `std::logic_error`, naming `addition`, once the app is serving.
    void require_unstarted(std::string_view addition) const;

    [[nodiscard]] bool has_started() const noexcept;
    [[nodiscard]] bool is_stopping() const noexcept { return stop_asked_; }
    /// Empty until it has started.
    [[nodiscard]] std::vector<endpoint> endpoints() const;

private:
    app_options options_;
    std::shared_ptr<spdlog::logger> own_log_;  // Unless the host gave one.

public:
    service served;

private:
    async::io_context main_;  // Run by the application's thread.
    async::io_context control_;

public:
    executor_set executors;
    configuration config;
    std::vector<async::unique_function<void()>> start_hooks;
    std::deque<periodic_job> periodic_jobs;
    async::unique_function<void()> on_worker_ready = [] {};

private:
    enum class stage { unstarted, serving, given_up, stopped };

    void launch(bool handles_signals);
    void control(async::time_point began) noexcept;
    task<> watch_signals();
    void reload_on_signal();
    void begin_stop();
    void begin_drain();
    void on_part_done();
    void cancel_stragglers();
    void reach(stage next);

    mutable std::mutex mutex_;
    std::condition_variable changed_;
    stage stage_ = stage::unstarted;
    /// Left behind in a host's context, which may have gone since: it must never be destroyed.
    bool stranded_ = false;
    std::atomic<bool> stop_asked_{false};
    std::atomic<std::thread::id> main_thread_;

    // The control thread's, once it runs.
    std::optional<async::signal_set> signals_;
    std::stop_source stop_watching_;
    std::stop_source stop_repeating_;
    std::size_t unfinished_parts_ = 0;  // The request_source, and each periodic job.
    bool cancelled_stragglers_ = false;
    async::timer delay_{control_, [this] { begin_drain(); }};
    async::timer grace_{control_, [this] { cancel_stragglers(); }};

    std::unique_ptr<request_source> source_;
    std::thread control_thread_;
};

}  // namespace sluice::detail
