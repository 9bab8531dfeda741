#include "runtime/app_services.hpp"

#include "dispatch/processes/process_pool.hpp"
#include "runtime/budget_sizing.hpp"
#include "runtime/forwarded_calls.hpp"
#include "runtime/settings/inherited.hpp"
#include "runtime/stderr_log.hpp"
#include "runtime/worker_main.hpp"

namespace sluice::detail {

namespace {

/// They come last, as `main` may make other values each time.
settings& with_inherited(settings& given, std::size_t app) {
    if (own_worker_config() && own_worker_config()->app == app) {
        store_of(given).append(inherited_entries());
    }
    return given;
}

}  // namespace

app_services::app_services(settings given, app_options chosen)
    : number{next_app_number()},
      options{std::move(chosen)},
      own_log{options.log ? nullptr : make_stderr_log(read_log_format(settings{given}))},
      served{.routes = {}, .bounds = {}, .log = options.log ? options.log : own_log, .metrics = {}},
      main_loop{{.log = served.log, .clock = options.clock, .host = options.asio}},
      control_loop{{.log = served.log, .clock = options.clock}},
      executors{served.log, served.metrics, main_loop.get_scheduler(),
                [this] { control_loop.post([this] { executors.reap(); }); },
                [this](const process_setup& setup) {
                    return std::make_unique<process_pool>(setup, served, static_cast<worker_host&>(*this));
                }},
      config{std::move(with_inherited(given, number)),
             served,
             executors,
             jobs,
             upstreams,
             own_log,
             options.asio != nullptr} {
    executors.on_renewal = [this](const std::string& executor, const worker_state* only) {
        server_rpc_client* const server = server_rpc;
        server ? server->renew(executor) : config.renew(executor, only);
    };
}

void app_services::prepare() {
    if (const tracing_settings& tracing = config.check().tracing; tracing.collector && !tracer) {
        tracer = std::make_unique<exporting_tracer>(served, tracing);
        served.tracer = tracer.get();
    }
    cache.open(served, forwarder_of_removals());
    for (; !preparations.empty(); preparations.pop_front()) {
        preparations.front()();
    }
    start_memory_budget(served);  // What the hooks have loaded is not left for clients.
    if (!own_worker_config()) {
        jobs.open(config.initial().is_worker(), config.remote_executors());
    }
}

app_cache::forwarder app_services::forwarder_of_removals() {
    if (!own_worker_config() && !config.initial().is_worker()) {
        return {};
    }
    return [this](const std::string& route, const removal_box::target& arguments) {
        if (server_rpc_client* const server = server_rpc) {
            server->remove_cached(route, arguments);
        } else if (!own_worker_config()) {
            throw std::logic_error{
                "a worker of the redis backend cannot remove cached answers, as each frontend has its own. "
                "Remove them "
                "in a route that runs on the frontends, or make a version number part of the key"};
        }
    };
}

std::string app_services::initial_settings() const {
    return pack_settings(config.initial());
}

const service& app_services::serve_without_threads() {
    prepare();
    executors.do_without_processes();  // A test program would run all its tests again.
    config.start_executors();
    jobs.start();
    return served;
}

}  // namespace sluice::detail
