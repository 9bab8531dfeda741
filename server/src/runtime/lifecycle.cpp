#include "runtime/lifecycle.hpp"

#include <csignal>

#include <sluice/async/detail/deliver.hpp>
#include <sluice/threadpool/detail/start_thread.hpp>

#include "basics/run_loop.hpp"
#include "remote/worker.hpp"
#include "runtime/http_frontend.hpp"

namespace sluice::detail {

void lifecycle::start(bool owns_process) {
    if (!has_started()) {
        app_->prepare();  // Without the lock, as a hook may call the app.
    }
    {
        const std::scoped_lock lock{mutex_};
        if (stage_ != stage::unstarted) {
            throw std::logic_error{"an app can be started only once"};
        }
        main_thread_ = std::this_thread::get_id();
        owns_process_ = owns_process;
        try {
            launch();
        } catch (...) {
            source_.reset();
            app_->jobs.close();
            app_->config.stop_executors();
            signals_.reset();
            app_->main_loop.stop();
            stage_ = stage::stopped;
            throw;
        }
        stage_ = stage::serving;
    }
    for (auto& hook : app_->start_hooks) {
        hook();
    }
    if (owns_process && !app_->config.initial().is_worker()) {
        notify_service_manager("READY=1");
    }
}

void lifecycle::launch() {
    if (owns_process_ && app_->config.check().raises_descriptor_limit) {
        raise_descriptor_limit();
    }
    if (owns_process_) {
        signals_.emplace(app_->control_loop, std::initializer_list<int>{SIGINT, SIGTERM, SIGHUP});
    }
    job_sources sources = app_->config.take_sources();
    if (app_->executors.has_worker_state()) {
        app_->config.start_executors();  // Before listening, or clients would wait while a model is loaded.
    }
    if (app_->config.initial().is_worker()) {
        app_->start_hooks.clear();
        app_->periodic_jobs.clear();
        source_ = std::make_unique<worker>(app_->served, std::move(sources), app_->options.clock,
                                           std::move(app_->on_worker_ready));
    } else {
        source_ =
            std::make_unique<http_frontend>(app_->served, app_->config.check(), app_->config.listeners(),
                                            app_->options.clock, app_->main_loop);
    }
    app_->config.start_executors();
    control_thread_ = threadpool::detail::start_thread(
        "sluice-control",
        [self = shared_from_this(), began = app_->control_loop.now()] { self->control(began); });
    source_->accept();
    app_->jobs.accept();
}

void lifecycle::stop() noexcept {
    // If the control thread has not started, the job stays queued until it does.
    if (!app_->served.is_stopping.exchange(true)) {
        app_->control_loop.post([this] { begin_stop(); });
    }
}

void lifecycle::wait() {
    if (!app_->options.asio && std::this_thread::get_id() == main_thread_) {
        run_main();
    }
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return stage_ != stage::serving; });
}

void lifecycle::run_main() noexcept {
    if (has_started() && !app_->main_loop.is_running()) {
        run_until_stopped(app_->main_loop);
    }
}

bool lifecycle::poll() {
    // Enough turns for a request to go from its socket to a handler and back.
    constexpr int max_turns = 8;
    main_thread_ = std::this_thread::get_id();
    for (int turn = 0; turn < max_turns && app_->main_loop.poll() > 0; ++turn) {
    }
    const std::scoped_lock lock{mutex_};
    return stage_ == stage::serving;
}

void lifecycle::leave() noexcept {
    stop();
    run_main();
    wait();
    std::unique_lock lock{mutex_};
    const bool stuck = stage_ == stage::abandoned;
    leaked_ = stuck && app_->options.asio != nullptr;
    lock.unlock();
    if (control_thread_.joinable()) {
        stuck ? control_thread_.detach() : control_thread_.join();
    } else {
        app_->jobs.close();
        app_->config.stop_executors();
    }
}

void lifecycle::require_unstarted(std::string_view addition) const {
    if (has_started()) {
        throw std::logic_error{std::string{addition} + " must be added before the app starts"};
    }
}

bool lifecycle::has_started() const noexcept {
    const std::scoped_lock lock{mutex_};
    return stage_ != stage::unstarted;
}

std::vector<bound_address> lifecycle::addresses() const {
    const std::scoped_lock lock{mutex_};
    return source_ ? source_->addresses() : std::vector<bound_address>{};
}

void lifecycle::control(async::time_point began) noexcept {
    if (const std::scoped_lock lock{mutex_}; stage_ != stage::serving) {
        return;
    }
    if (signals_) {
        watch_signals().start(app_->control_loop.get_scheduler(), stop_watching_.get_token());
    }
    if (owns_process_ && app_->config.check().trims_memory) {
        trimmer_.emplace(app_->control_loop);
    }
    unfinished_parts_ = 2 + app_->periodic_jobs.size();
    for (const periodic_job& each : app_->periodic_jobs) {
        async::detail::supervise(each.repeat(began, app_->served.log), [this](const std::exception_ptr&) {
            on_part_done();
        }).start(app_->control_loop.get_scheduler(), stop_repeating_.get_token());
    }
    run_until_stopped(app_->control_loop);
    trimmer_.reset();

    app_->config.stop_executors();
    source_->join();
    app_->jobs.join();
    set_stage(stage::stopped);
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !leaked_; });
}

task<> lifecycle::watch_signals() {
    try {
        for (bool told_to_stop = false;;) {
            const int number = co_await signals_->next();
            if (number == SIGHUP) {
                reload_on_signal();
            } else if (std::exchange(told_to_stop, true)) {
                std::_Exit(128 + number);
            } else {
                stop();
            }
        }
    } catch (const cancelled&) {
        signals_.reset();
        app_->control_loop.stop();
    }
}

void lifecycle::reload_on_signal() {
    try {
        app_->config.reload(nullptr);
    } catch (const std::exception& mistake) {
        app_->served.log.error(std::string{"the settings were not reloaded, and nothing has changed: "} +
                               mistake.what());
    }
}

void lifecycle::begin_stop() {
    if (owns_process_) {
        notify_service_manager("STOPPING=1");
    }
    delay_.expire_after(app_->config.check().drain_delay);
}

void lifecycle::begin_drain() {
    app_->served.log.info("stopping: finishing the requests that have begun");
    grace_.expire_after(app_->config.check().drain_grace);
    stop_repeating_.request_stop();
    const auto on_drained = [this] { app_->control_loop.post([this] { on_part_done(); }); };
    source_->drain(on_drained);
    app_->jobs.drain(on_drained);
}

void lifecycle::on_part_done() {
    if (--unfinished_parts_ > 0) {
        return;
    }
    grace_.cancel();
    signals_ ? static_cast<void>(stop_watching_.request_stop()) : app_->control_loop.stop();
}

void lifecycle::cancel_stragglers() {
    constexpr std::chrono::seconds time_to_notice_a_stop{1};
    if (std::exchange(cancelled_stragglers_, true)) {
        app_->served.log.error("a handler ignores its stop token, and is left running");
        set_stage(stage::abandoned);
        return;
    }
    app_->served.log.warn(
        "requests were still running at the end of server.drain_grace_ms, and are cancelled");
    source_->abort();
    app_->jobs.abort();
    grace_.expire_after(time_to_notice_a_stop);
}

void lifecycle::set_stage(stage next) {
    const std::scoped_lock lock{mutex_};
    stage_ = next;
    app_->main_loop.stop();
    changed_.notify_all();
}

}  // namespace sluice::detail
