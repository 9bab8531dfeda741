#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/async/signal.hpp>
#include <sluice/async/timer.hpp>

#include "dispatch/app_part.hpp"
#include "plumbing/loop_thread.hpp"
#include "runtime/app_services.hpp"
#include "runtime/budget_sizing.hpp"
#include "runtime/http_frontend.hpp"
#include "runtime/memory_trimmer.hpp"
#include "runtime/process.hpp"
#include "runtime/slice_timer.hpp"

namespace sluice::detail {

/// The state machine that starts an app, drains it and stops it. While the app serves, a control thread does
/// whatever may block. The control thread co-owns this object, so the app's destructor can return while a
/// stuck handler still uses the app's services.
class lifecycle : public std::enable_shared_from_this<lifecycle> {
public:
    explicit lifecycle(std::shared_ptr<app_services> services);

    /// An app that owns the process handles its signals, raises its limits and talks to its service manager.
    void start(bool owns_process);
    void stop() noexcept;
    void wait();
    /// Runs the main loop until the app has stopped.
    void run_main() noexcept;
    bool poll();
    /// Stops and waits, for the destructor of the `app`.
    void leave() noexcept;
    /// Throws `std::logic_error`, naming `addition`, once the app is serving.
    void require_unstarted(std::string_view addition) const;

    [[nodiscard]] bool has_started() const noexcept;
    /// Empty until it has started.
    [[nodiscard]] std::vector<bound_address> addresses() const;
    [[nodiscard]] bound_address address_of(std::string_view listener) const;

private:
    enum class stage {
        unstarted,
        serving,    ///< Or draining.
        abandoned,  ///< A handler ignores its stop token, and nobody waits for it any more.
        stopped,
    };

    void launch();
    void allow_light_workers();
    void control() noexcept;
    task<> watch_signals();
    void reload_on_signal();
    void begin_stop();
    void begin_drain();
    void on_drained();
    void cancel_stragglers();
    void set_stage(stage next);

    std::shared_ptr<app_services> app_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<stage> stage_{stage::unstarted};  // Changed only with the mutex held.
    async::detail::atomic_shared<std::vector<bound_address>> addresses_;
    /// A stuck handler was left in a host's Asio context. That context may since have been destroyed, so this
    /// object must be leaked.
    bool leaked_ = false;
    bool owns_process_ = false;
    std::atomic<std::thread::id> main_thread_;

    // These belong to the control thread once it runs.
    std::optional<async::signal_set> signals_;
    std::optional<memory_trimmer> trimmer_;
    std::optional<budget_follower> follower_;
    std::optional<cpu_limit_watch> cpu_limit_;
    std::optional<slice_timer> slices_;
    std::stop_source stop_watching_;
    bool cancelled_stragglers_ = false;
    async::timer delay_{app_->control_loop, [this] { begin_drain(); }};
    async::timer grace_{app_->control_loop, [this] { cancel_stragglers(); }};

    std::unique_ptr<app_part> source_;  // Of requests: the listeners, or the jobs of a worker process.
    std::vector<app_part*> parts_;
    loop_thread control_thread_{app_->control_loop};
};

}  // namespace sluice::detail
