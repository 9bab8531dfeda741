#pragma once

#include <deque>
#include <memory>
#include <vector>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/server/app.hpp>

#include "background/background_jobs.hpp"
#include "dispatch/caching/app_cache.hpp"
#include "dispatch/processes/supervisor.hpp"
#include "dispatch/service.hpp"
#include "monitoring/dashboard/dashboard.hpp"
#include "monitoring/tracing/exporting_tracer.hpp"
#include "runtime/configuration.hpp"
#include "runtime/periodic_tasks.hpp"
#include "runtime/readiness_checks.hpp"
#include "upstream/upstream_set.hpp"

namespace sluice::detail {

class server_rpc_client;

/// The parts of an app. They exist from its construction, and `lifecycle` starts and stops them.
struct app_services final : private worker_host {
    app_services(settings given, app_options chosen);

    /// Checks the settings, and calls the `before_start` hooks that have not been called, and opens the store
    /// of jobs.
    void prepare();
    /// For an app that has not started: makes it ready for requests that come with a thread of their own.
    const service& serve_without_threads();

    const std::size_t number;
    app_options options;
    /// Null if the host gave a logger.
    std::shared_ptr<spdlog::logger> own_log;
    service served;
    app_cache cache;
    /// Run by the application's own thread, in `run`, `wait` or `poll`.
    async::io_context main_loop;
    /// Run by the control thread.
    async::io_context control_loop;
    executor_set executors;
    background_jobs jobs{served, options.clock};
    upstream_set upstreams{served, options.clock};
    configuration config;
    /// Null unless spans are exported.
    std::unique_ptr<exporting_tracer> tracer;
    /// Null unless it is served.
    std::unique_ptr<dashboard> board;

    std::deque<async::unique_function<void()>> preparations;
    std::vector<async::unique_function<void()>> start_hooks;
    periodic_tasks periodic{control_loop};
    readiness_checks readiness{served.log};
    async::unique_function<void()> on_worker_ready = [] {};
    /// These are the two ends of `forwarded_calls.hpp`. The line is null except in a worker process that is
    /// ready.
    async::unique_function<std::string(std::string_view)> on_question;
    std::atomic<server_rpc_client*> server_rpc{nullptr};

private:
    /// Empty for a process that has the cache itself.
    [[nodiscard]] app_cache::forwarder forwarder_of_removals();
    [[nodiscard]] async::time_point now() const noexcept override { return async::now(options.clock); }
    [[nodiscard]] std::size_t app_number() const noexcept override { return number; }
    [[nodiscard]] std::string initial_settings() const override;
    [[nodiscard]] std::shared_ptr<const std::string> reloaded_settings() const noexcept override {
        return config.packed_reload();
    }
    [[nodiscard]] std::string reply_to(std::string_view question) override { return on_question(question); }
};

}  // namespace sluice::detail
