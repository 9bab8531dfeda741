#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include <sluice/metrics/detail/metrics_writer.hpp>
#include <sluice/server/app.hpp>

#include "http/unguessable_id.hpp"
#include "plumbing/bulk_queue.hpp"
#include "plumbing/sigpipe_guard.hpp"
#include "runtime/forwarded_calls.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/process_metrics.hpp"
#include "runtime/worker_main.hpp"
#include "upstream/stand_ins.hpp"

namespace sluice {
namespace {

void print_now(std::FILE* stream, const std::string& text) {
    const detail::sigpipe_guard guard;
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
}

route_options producing_text(route_options options) {
    if (options.produces.empty()) {
        options.produces = "text/plain";
    }
    return options;
}

void reload_app(detail::app_services& services, const settings* changed) {
    detail::server_rpc_client* const server = services.server_rpc;
    server ? server->reload(changed) : services.config.reload(changed);
}

job_page order_jobs(detail::app_services& services, const detail::jobs::job_command& order) {
    detail::server_rpc_client* const server = services.server_rpc;
    return server ? server->order_jobs(order) : services.jobs.execute(order);
}

/// Of the first listener that serves it.
std::string dashboard_url(const detail::app_services& services, const detail::lifecycle& life) {
    const std::string path = std::string{detail::dashboard_path} + '/';
    std::vector<std::string_view> params;
    const auto& listeners = services.config.listeners();
    const auto serving = std::ranges::find_if(listeners, [&](const detail::listener& each) {
        return services.served.routes.find("GET", path, params, each.bit()) != nullptr;
    });
    std::string url = life.address_of(serving->config().name).url;
    for (const auto& [any, loopback] : {std::pair{"//0.0.0.0:", "//127.0.0.1:"}, {"//[::]:", "//[::1]:"}}) {
        if (const std::size_t at = url.find(any); at != std::string::npos) {
            url.replace(at, std::string_view{any}.size(), loopback);
        }
    }
    return url + path;
}

}  // namespace

app::app(sluice::settings settings, app_options options)
    : services_{std::make_shared<detail::app_services>(std::move(settings), std::move(options))},
      life_{std::make_shared<detail::lifecycle>(services_)} {
    scope_ = &services_->served.routes.top_scope();
}

app::~app() {
    life_->leave();
}

const settings& app::settings() const noexcept {
    return services_->config.initial();
}

backend_registry& app::backends() noexcept {
    return services_->executors.backends();
}

const async::logger& app::log() const noexcept {
    return services_->served.log;
}

metrics& app::metrics() noexcept {
    services_->served.metrics_are_read = true;
    return services_->served.metrics;
}

executor& app::executor(const std::string& name) {
    return services_->config.find_executor_for_steps(name);
}

upstream& app::upstream(const std::string& name, std::string_view default_url) {
    return services_->upstreams.find(name, default_url);
}

void upstream::replace_with(app& other) {
    const detail::service& served =
        other.life_->has_started() ? other.services_->served : other.services_->serve_without_threads();
    state_->replace_network(detail::app_stand_in({other.services_, &served}));
}

void app::add_catcher(async::unique_function<response(const request&)> catcher) {
    life_->require_unstarted("an answer for exceptions");
    services_->served.errors.catchers.push_back(std::move(catcher));
}

void app::set_error_page(async::unique_function<response(const problem&, const request&)> page,
                         void (*describe)(route_description&)) {
    life_->require_unstarted("an error page");
    services_->served.routes.describe_error_page = describe;
    services_->served.errors.page = std::move(page);
}

void app::serve_health(const route_options& options) {
    get("/healthz", options, [] { return "ok"; });
    get("/readyz", producing_text(options),
        [served = &services_->served, checks = &services_->readiness]() -> task<response> {
            if (served->is_stopping) {
                co_return problem{status::service_unavailable, "the server is stopping"};
            }
            if (served->processes.empty_executors > 0) {
                co_return problem{status::service_unavailable,
                                  "an executor has no worker process, and none can start"};
            }
            task<response> checking = checks->answer(
                served->processes.short_executors > 0 ? "ready, but a worker process cannot start" : "ready");
            co_return co_await std::move(checking);
        });
    scope_->owner->all().back().description.answers[status::service_unavailable];
}

void app::ready_when(std::string name, async::unique_function<bool()> check) {
    life_->require_unstarted("a readiness check");
    services_->readiness.add(std::move(name), std::move(check));
}

void app::serve_metrics(const route_options& options) {
    get("/metrics", producing_text(options), [all = &metrics()](const request& req) -> task<response> {
        detail::metrics_writer writer{*all};
        while (writer.write_more()) {
            co_await detail::bulk_queue::slice{*detail::request_data::of(req).bulk};
        }
        writer.text += co_await detail::process_metrics(writer.text, *detail::request_data::of(req).bulk);
        co_return response{std::move(writer.text), "text/plain; version=0.0.4; charset=utf-8"};
    });
}

void app::serve_dashboard() {
    const auto known = std::make_shared<detail::keyring>();
    const std::string random = detail::unguessable_id();
    serve_dashboard(detail::dashboard::token_guard(known));
    before_start([this, known, random] {
        const std::string& chosen = services_->config.check().dashboard_token;
        known->add("operator", chosen.empty() ? random : chosen);
    });
    on_start([this, random] {
        // A browser sends no fragment, so the token reaches no access log.
        const bool is_chosen = !services_->config.check().dashboard_token.empty();
        log().info(fmt::format("the dashboard is at {}{}", dashboard_url(*services_, *life_),
                               is_chosen ? ", and asks for server.dashboard_token" : "#token=" + random));
    });
}

void app::serve_dashboard(middleware authentication) {
    life_->require_unstarted("the dashboard");
    if (services_->board) {
        throw config_error{"serve_dashboard: the app has a dashboard already"};
    }
    services_->board = std::make_unique<detail::dashboard>(
        services_->served, services_->executors, services_->options.clock,
        [config = &services_->config] { return config->effective_toml(); });
    routes guarded = group("", std::move(authentication));
    services_->board->add_routes(guarded);
    if (!detail::own_worker_config()) {
        before_start([board = services_->board.get()] { board->start(); });
    }
}

snapshot app::snapshot() const {
    if (!services_->board) {
        throw std::logic_error{"a snapshot needs serve_dashboard, which collects its data"};
    }
    const auto role = async::detail::role_scope::blocking();
    return services_->board->take_snapshot();
}

void app::add_periodic(std::chrono::milliseconds interval, const std::string& executor,
                       detail::step_body job) {
    life_->require_unstarted("a periodic job");
    if (interval.count() <= 0) {
        throw config_error{"the interval of a periodic job must be positive"};
    }
    services_->periodic.add(interval, services_->config.find_executor_for_periodic_task(executor),
                            std::move(job));
}

void app::add_follower(const std::string& section, detail::section_reader read) {
    life_->require_unstarted("a section that follows reloads");
    services_->config.follow(section, std::move(read));
}

std::string app::submit(const job_request& job) {
    detail::server_rpc_client* const server = services_->server_rpc;
    return server ? server->submit(job) : services_->jobs.submit(job);
}

void app::schedule(std::string_view expression, job_request job, std::string_view zone) {
    life_->require_unstarted("a schedule");
    services_->jobs.schedule(expression, zone, std::move(job));
}

job_page app::list_jobs(const job_filter& filter) {
    return order_jobs(*services_, {.verb = detail::jobs::job_verb::list, .filter = filter});
}

std::optional<job_info> app::find_job(std::string_view job) {
    job_page found = order_jobs(*services_, {detail::jobs::job_verb::find, std::string{job}});
    return found.jobs.empty() ? std::nullopt : std::optional{std::move(found.jobs[0])};
}

bool app::retry_job(std::string_view job) {
    return !order_jobs(*services_, {detail::jobs::job_verb::retry, std::string{job}}).jobs.empty();
}

bool app::remove_job(std::string_view job) {
    return !order_jobs(*services_, {detail::jobs::job_verb::remove, std::string{job}}).jobs.empty();
}

void app::before_start(async::unique_function<void()> hook) {
    life_->require_unstarted("a start hook");
    services_->preparations.push_back(std::move(hook));
}

void app::on_start(async::unique_function<void()> hook) {
    life_->require_unstarted("a start hook");
    services_->start_hooks.push_back(std::move(hook));
}

int app::run() {
    if (detail::divert_if_worker(*services_, true)) {
        return 0;
    }
    try {
        services_->config.check();
        if (settings().requested() == settings::command::print_config) {
            print_now(stdout, settings().to_toml());
        } else if (settings().requested() == settings::command::serve) {
            services_->start_hooks.emplace(services_->start_hooks.begin(), [this] {
                for (const detail::bound_address& each : life_->addresses()) {
                    print_now(stdout, "listening on " + each.url + "\n");
                }
            });
            services_->on_worker_ready = [] {
                print_now(stdout, "worker ready\n");
                detail::notify_service_manager("READY=1");
            };
            life_->start(true);
            life_->run_main();
        }
        return 0;
    } catch (const config_error& mistake) {
        print_now(stderr, mistake.what() + std::string{"\n"});
        return 2;
    } catch (const std::exception& failure) {
        print_now(stderr, failure.what() + std::string{"\n"});
        return 1;
    }
}

void app::start() {
    if (!detail::divert_if_worker(*services_, false)) {
        life_->start(false);
    }
}

void app::stop() noexcept {
    life_->stop();
}

void app::wait() {
    life_->wait();
}

bool app::poll() {
    return life_->poll();
}

void app::reload(const sluice::settings& changed) {
    reload_app(*services_, &changed);
}

void app::reload() {
    reload_app(*services_, nullptr);
}

std::uint16_t app::port(std::string_view listener) const {
    return life_->address_of(listener).port;
}

std::string app::url(std::string_view listener) const {
    return life_->address_of(listener).url;
}

}  // namespace sluice
