#include "runtime/lifecycle.hpp"

#include <csignal>

#include <sluice/threadpool/this_thread.hpp>

#include "runtime/stderr_log.hpp"

namespace sluice::detail {

lifecycle::lifecycle(sluice::settings given, app_options options)
    : settings{std::move(given)},
      own_log{options.log ? nullptr : make_stderr_log()},
      served{.routes = {}, .bounds = {}, .log = options.log ? std::move(options.log) : own_log},
      executors{served.log},
      clock_{options.clock} {}

void lifecycle::configure() {
    if (config_) {
        return;
    }
    server_config config{settings};
    executors.configure(settings.section("executors"));
    settings.check();
    for (route& each : served.routes.all()) {
        if (!each.options.executor.empty()) {
            each.executor = &executors.find(each.options.executor, "the route " + each.name());
        }
    }
    served.routes.freeze();
    served.bounds = config.bounds;
    if (own_log) {
        set_level(*own_log, config.log_level);
    }
    config_ = std::move(config);
}

void lifecycle::start(bool handles_signals) {
    {
        const std::scoped_lock lock{mutex_};
        if (stage_ != stage::unstarted) {
            throw std::logic_error{"an app can be started only once"};
        }
        configure();
        try {
            launch(handles_signals);
        } catch (...) {
            front_.reset();
            executors.stop();
            signals_.reset();
            stage_ = stage::stopped;
            throw;
        }
        stage_ = stage::serving;
        if (stop_asked_) {
            control_->post([this] { begin_drain(); });
        }
    }
    for (auto& hook : start_hooks) {
        hook();
    }
}

void lifecycle::launch(bool handles_signals) {
    control_.emplace(async::io_context_options{served.log, clock_});
    if (handles_signals) {
        signals_.emplace(*control_, std::initializer_list<int>{SIGINT, SIGTERM});
    }
    front_.emplace(served, *config_, clock_);
    port_ = front_->port();
    url_ = front_->url();
    executors.start();
    control_thread_ = std::thread{[self = shared_from_this()] { self->control(); }};
    front_->accept();
}

void lifecycle::stop() noexcept {
    const std::scoped_lock lock{mutex_};
    if (!std::exchange(stop_asked_, true) && stage_ == stage::serving) {
        control_->post([this] { begin_drain(); });
    }
}

void lifecycle::wait() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return stage_ != stage::serving; });
}

void lifecycle::leave() noexcept {
    stop();
    wait();
    std::unique_lock lock{mutex_};
    const bool stuck = stage_ == stage::given_up;
    lock.unlock();
    if (control_thread_.joinable()) {
        stuck ? control_thread_.detach() : control_thread_.join();
    }
}

std::uint16_t lifecycle::port() const noexcept {
    const std::scoped_lock lock{mutex_};
    return port_;
}

std::string lifecycle::url() const {
    const std::scoped_lock lock{mutex_};
    return url_;
}

void lifecycle::control() noexcept {
    threadpool::this_thread::set_name("sluice-control");
    if (const std::scoped_lock lock{mutex_}; stage_ != stage::serving) {
        return;
    }
    if (signals_) {
        watch_signals().start(control_->get_scheduler(), chores_.get_token());
    }
    control_->run();
    chores_.request_stop();
    control_->run();
    signals_.reset();
    grace_.reset();
    await_stragglers();
    executors.stop();
    front_.reset();
    reach(stage::stopped);
}

task<> lifecycle::watch_signals() {
    try {
        co_await signals_->next();
        stop();
        const int second = co_await signals_->next();
        std::_Exit(128 + second);
    } catch (const cancelled&) {
        co_return;
    }
}

void lifecycle::begin_drain() {
    served.log.info("stopping: finishing the requests that have begun");
    grace_.emplace(*control_, [this] { control_->stop(); });
    grace_->expire_after(config_->drain_grace);
    front_->drain([this] { on_drained(); });
}

void lifecycle::on_drained() {
    const std::scoped_lock lock{mutex_};
    drained_ = true;
    changed_.notify_all();
    control_->stop();
}

void lifecycle::await_stragglers() {
    constexpr std::chrono::seconds time_to_notice_a_stop{1};
    std::unique_lock lock{mutex_};
    if (drained_) {
        return;
    }
    served.log.warn("requests were still running at the end of server.drain_grace_ms, and are cancelled");
    front_->abort();
    if (!changed_.wait_for(lock, time_to_notice_a_stop, [this] { return drained_; })) {
        served.log.error("a handler ignores its stop token, and is left running");
        stage_ = stage::given_up;
        changed_.notify_all();
        changed_.wait(lock, [this] { return drained_; });
    }
}

void lifecycle::reach(stage next) {
    const std::scoped_lock lock{mutex_};
    stage_ = next;
    changed_.notify_all();
}

}  // namespace sluice::detail
