#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <sluice/async/signal.hpp>
#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/server/app.hpp>

#include "runtime/front.hpp"

namespace sluice::detail {

/// An app from its settings to the end of its last thread. While it serves, a control thread of its
/// own does whatever may block, and shares its ownership: a handler that never returns keeps it alive,
/// but does not keep its owner waiting.
class lifecycle : public std::enable_shared_from_this<lifecycle> {
public:
    lifecycle(sluice::settings given, app_options options);

    /// Reads and checks all the settings, once. Throws `config_error`.
    void configure();
    void start(bool handles_signals);
    void stop() noexcept;
    void wait();
    /// The owner's last call.
    void leave() noexcept;

    [[nodiscard]] std::uint16_t port() const noexcept;
    [[nodiscard]] std::string url() const;

    sluice::settings settings;
    std::shared_ptr<spdlog::logger> own_log;  // Unless the host gave one.
    service served;
    executor_set executors;
    std::vector<async::unique_function<void()>> start_hooks;

private:
    enum class stage { unstarted, serving, given_up, stopped };

    void launch(bool handles_signals);
    void control() noexcept;
    task<> watch_signals();
    void begin_drain();
    void on_drained();
    void await_stragglers();
    void reach(stage next);

    async::manual_clock* clock_;
    std::optional<server_config> config_;

    mutable std::mutex mutex_;
    std::condition_variable changed_;
    stage stage_ = stage::unstarted;
    bool stop_asked_ = false;
    bool drained_ = false;
    std::uint16_t port_ = 0;
    std::string url_;

    std::optional<async::io_context> control_;
    std::optional<async::signal_set> signals_;
    std::optional<async::timer> grace_;
    std::stop_source chores_;
    std::optional<front> front_;
    std::thread control_thread_;
};

}  // namespace sluice::detail
