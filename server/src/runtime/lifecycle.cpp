#include "runtime/lifecycle.hpp"

#include <algorithm>
#include <csignal>

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

#include "dispatch/remote/job_runner.hpp"
#include "runtime/forwarded_calls.hpp"

namespace sluice::detail {

lifecycle::lifecycle(std::shared_ptr<app_services> services) : app_{std::move(services)} {
    app_->on_question = [this](std::string_view question) { return serve_rpc(question, *app_, *this); };
}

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
        stage_ = stage::serving;
        try {
            launch();
        } catch (...) {
            addresses_.store(nullptr);
            source_.reset();
            app_->served.light_pools.disable();
            app_->jobs.close();
            app_->config.stop_executors();
            signals_.reset();
            follower_.reset();
            app_->main_loop.stop();
            stage_ = stage::stopped;
            throw;
        }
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
        app_->executors.follow_cpu_limit();
    }
    job_sources sources = app_->config.take_sources();
    if (app_->executors.has_worker_state()) {
        app_->config.start_executors();  // Before listening, or clients would wait while a model is loaded.
    }
    if (app_->config.initial().is_worker()) {
        app_->start_hooks.clear();

        source_ = std::make_unique<job_runner>(app_->served, std::move(sources), app_->options.clock,
                                               std::move(app_->on_worker_ready));
    } else {
        allow_light_workers();
        auto frontend =
            std::make_unique<http_frontend>(app_->served, app_->config.check(), app_->config.listeners(),
                                            app_->options.clock, app_->main_loop);
        addresses_.store(std::make_shared<std::vector<bound_address>>(frontend->addresses()));
        source_ = std::move(frontend);
    }
    parts_ = {source_.get(), &app_->jobs, &app_->readiness};
    if (!app_->config.initial().is_worker()) {
        parts_.push_back(&app_->periodic);
    }
    app_->config.start_executors();
    if (app_->served.bounds.memory_bytes == 0) {
        follower_.emplace(app_->control_loop, app_->served);
    }
    control_thread_.start("sluice-control", thread_role::other,
                          [self = shared_from_this()] { self->control(); });
    for (app_part* const each : parts_) {
        each->start();
    }
}

void lifecycle::allow_light_workers() {
    const bool may_move = !app_->config.check().has_chosen_one_thread;
    app_->served.light_pools.enable(app_->control_loop, app_->executors, may_move);
    for (const route& each : app_->served.routes.all()) {
        if (may_move && each.handler.plain && !each.options.executor && !each.needs.streams_body) {
            each.placement.allow_moving();
        }
    }
}

void lifecycle::stop() noexcept {
    if (server_rpc_client* const server = app_->server_rpc) {
        server->stop();
        return;
    }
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
    // Enough for a request to go from its socket to a handler and back.
    constexpr int max_turns = 8;
    main_thread_ = std::this_thread::get_id();
    for (int turn = 0; turn < max_turns && app_->main_loop.poll() > 0; ++turn) {
    }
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
    if (control_thread_.is_started()) {
        stuck ? control_thread_.abandon() : control_thread_.join();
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
    return stage_ != stage::unstarted;
}

std::vector<bound_address> lifecycle::addresses() const {
    const auto known = addresses_.load();
    return known ? *known : std::vector<bound_address>{};
}

bound_address lifecycle::address_of(std::string_view listener) const {
    if (server_rpc_client* const server = app_->server_rpc) {
        return server->address_of(listener);
    }
    const std::vector<bound_address> all = addresses();
    const auto found = std::ranges::find(all, listener, &bound_address::listener);
    return found == all.end() ? bound_address{} : *found;
}

void lifecycle::control() noexcept {
    if (const std::scoped_lock lock{mutex_}; stage_ != stage::serving) {
        return;
    }
    if (signals_) {
        watch_signals().start(app_->control_loop.get_scheduler(), stop_watching_.get_token());
    }
    if (owns_process_ && app_->config.check().trims_memory) {
        trimmer_.emplace(app_->control_loop, app_->served.memory);
    }
    if (owns_process_) {
        cpu_limit_.emplace(app_->control_loop, app_->executors);
    }
    if (owns_process_ && !app_->config.initial().is_worker() &&
        threadpool::detail::scheduler_tick() > slice_timer::period) {
        threadpool::detail::request_short_slices();
        slices_.emplace(app_->control_loop, threadpool::usable_cpus().size());
    }
    app_->cache.start_sweeping(app_->control_loop);
    run_until_stopped(app_->control_loop);
    app_->cache.stop_sweeping();
    slices_.reset();
    cpu_limit_.reset();
    follower_.reset();
    trimmer_.reset();
    app_->served.light_pools.disable();

    app_->config.stop_executors();
    for (app_part* const each : parts_) {
        each->stop();
    }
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
    } catch (const renewal_stopped& failure) {
        app_->served.log.error(std::string{"the settings were reloaded, but "} + failure.what());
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
    const work_gate unfinished{[this] { app_->control_loop.post([this] { on_drained(); }); }};
    for (app_part* const each : parts_) {
        each->drain(unfinished.enter());
    }
}

void lifecycle::on_drained() {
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
    app_->served.is_aborting = true;
    for (app_part* const each : parts_) {
        each->abort();
    }
    grace_.expire_after(time_to_notice_a_stop);
}

void lifecycle::set_stage(stage next) {
    const std::scoped_lock lock{mutex_};
    stage_ = next;
    app_->main_loop.stop();
    changed_.notify_all();
}

}  // namespace sluice::detail
