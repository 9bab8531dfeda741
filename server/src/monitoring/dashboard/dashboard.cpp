#include "monitoring/dashboard/dashboard.hpp"

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/server/typed/json.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "dispatch/exchange.hpp"
#include "monitoring/dashboard/resources.hpp"

namespace sluice::detail {

namespace {

constexpr std::chrono::seconds history_interval{2};
constexpr std::size_t history_length = 150;
// Reading every route's metrics costs more, so it is done less often.
constexpr std::chrono::seconds full_sample_interval{10};
constexpr std::size_t full_samples = 6;
/// A client's past counts half after about 20 seconds.
constexpr double fading = 0.93;

constexpr std::string_view dashboard_page =
#include <dashboard_page.inc>

    ;

constexpr std::string_view dashboard_policy =
    "default-src 'none'; img-src data:; connect-src 'self'; frame-ancestors 'none'; "
#include <dashboard_page_policy.inc>

    ;

response private_response(response made) {
    return std::move(made)
        .set_header("Cache-Control", "no-store")
        .set_header("X-Content-Type-Options", "nosniff")
        .set_header("Content-Security-Policy", dashboard_policy);
}

}  // namespace

dashboard::dashboard(service& served, const executor_set& executors, async::manual_clock* clock,
                     async::unique_function<std::string()> settings)
    : served_{&served},
      executors_{&executors},
      clock_{clock},
      settings_{std::move(settings)},
      thread_{"sluice-watch", async::detail::thread_role::other, served, clock} {
    served.watcher = this;
    served.metrics_are_read = true;
}

dashboard::~dashboard() {
    if (const std::scoped_lock lock{mutex_}; !last_minute_.empty()) {
        thread_.get().context().post([this] { timer_.reset(); });
    }
}

void dashboard::add_routes(routes& guarded) {
    const std::string path{dashboard_path};
    guarded.get(path, {.hidden = true}, [] { return redirect("_sluice/"); });
    guarded.get(path + "/", {.hidden = true}, [] { return private_response({dashboard_page, media::html}); });
    guarded.get(path + "/state", {.max_in_flight = 16, .hidden = true}, [this] { return state(); });
}

middleware dashboard::token_guard(std::shared_ptr<const keyring> known) {
    return [known = std::move(known)](request& req) -> std::optional<response> {
        std::string_view bearer = req.header("Authorization").value_or("");
        const bool is_bearer = equals_ignoring_case(cut(bearer, ' '), "Bearer");
        // The page has a field of its own, as a proxy or the app's middleware may need `Authorization`.
        if (req.pattern() == dashboard_path || (is_bearer && known->owner_of(trim(bearer))) ||
            known->owner_of(req.header("X-Sluice-Token").value_or(""))) {
            return std::nullopt;
        }
        const bool wants_page =
            req.pattern().ends_with('/') && req.header("Accept").value_or("").starts_with("text/html");
        response refusal = wants_page
                               ? private_response({dashboard_page, media::html})
                               : problem{status::unauthorized,
                                         "this needs the token of server.dashboard_token, or else the one "
                                         "in the log's link, as `Authorization: Bearer TOKEN`"};
        refusal.set_status(status::unauthorized).set_header("WWW-Authenticate", R"(Bearer realm="sluice")");
        return refusal;
    };
}

task<response> dashboard::state() {
    co_await async::detail::resume_on{thread_.get().context()};
    co_return private_response(response{to_json(take_snapshot()), media::json});
}

void dashboard::start() {
    const std::scoped_lock lock{mutex_};
    started_ = async::now(clock_);
    last_minute_.emplace_back(*served_, *executors_, "sluice_", started_);
    previous_ = last_minute_.back();
    async::io_context& loop = thread_.get().context();
    loop.post([this, &loop] {
        timer_.emplace(loop, [this] { take_sample(); }).expire_at(previous_->time + history_interval);
    });
}

void dashboard::on_background_job(exchange& begun) noexcept {
    try {
        shares_.on_background_job(begun);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job is left out
    }
}

void dashboard::on_response(exchange& answered, response& answer, async::time_point now) noexcept {
    const bool is_refused = response_access::refusal(answer).reason != refusal_reason::none ||
                            answer.code() == status::too_many_requests;
    try {
        shares_.on_response(answered, is_refused, now);
        if (answered.endpoint.preset() || answered.request.pattern().starts_with(dashboard_path)) {
            return;
        }
        if (answered.has_failed()) {
            (is_refused ? refused_ : failed_).offer(answered, answer, now);
        }
        if (!is_refused && answered.age_at(now) >= slow) {
            slow_.offer(answered, answer, now);
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the request is left out
    }
}

void dashboard::take_sample() {
    const async::time_point now = async::now(clock_);
    timer_->expire_at(now + history_interval);
    counter_sample latest{*served_, *executors_, "sluice_executor_", now};
    record(*previous_, latest);
    previous_ = std::move(latest);
}

void dashboard::record(const counter_sample& previous, const counter_sample& latest) {
    shares_.fade(fading);
    const sample_span span{previous, latest};
    const std::scoped_lock lock{mutex_};
    latest_cpus_used_ = span.cpus_used();
    for (const executor* const each : executors_->all()) {
        shares_.charge_running(each->name(), activity_of(*each, max_jobs_watched).running, latest.time);
        std::deque<snapshot::executor_rates>& history = histories_[each];
        history.push_back(span.rates_of(*each));
        if (history.size() > history_length) {
            history.pop_front();
        }
    }
    if (latest.time - last_minute_.back().time >= full_sample_interval) {
        last_minute_.emplace_back(*served_, *executors_, "sluice_", latest.time);
    }
    if (last_minute_.size() > full_samples) {
        last_minute_.pop_front();
    }
}

snapshot dashboard::take_snapshot() const {
    const std::scoped_lock lock{mutex_};
    if (last_minute_.empty()) {
        throw std::logic_error{"there is no snapshot before the app has started"};
    }
    const counter_sample now{*served_, *executors_, "sluice_", async::now(clock_)};
    const sample_span recent{last_minute_.front(), now};
    std::vector<snapshot::notable_request> failed = failed_.latest(now.time);
    route_traffic traffic{recent, served_->routes, failed};
    snapshot view{
        .uptime_s = std::chrono::duration<double>{now.time - started_}.count(),
        .window_s = recent.seconds(),
        .routes = std::move(traffic.routes),
        .upstreams = recent.upstreams(),
        .jobs = recent.jobs(),
        .io_lag_p99_ms = 1000 * recent.growth().total("sluice_io_loop_lag_seconds").quantile(0.99),
        .throttled = recent.growth().total("sluice_cpu_throttled_seconds_total").value / recent.seconds(),
        .resources = resources_of(*served_, recent),
        .slow_requests = slow_.latest(now.time),
        .refused_requests = refused_.latest(now.time),
        .settings = settings_(),
        .caches = recent.caches(),
        .failed_requests = std::move(failed),
        .new_connections =
            recent.growth().total("sluice_connections_accepted_total").value / recent.seconds(),
        .closed_connections = recent.rates_by("sluice_connections_closed_total", "cause")};
    for (const executor* const each : executors_->all()) {
        snapshot::executor_view shown = recent.view_of(*each, served_->routes);
        if (const auto history = histories_.find(each); history != histories_.end()) {
            shown.history.assign(history->second.begin(), history->second.end());
        }
        shares_.fill(shown);
        if (!shown.backend.empty()) {
            view.executors.push_back(std::move(shown));
        }
    }

    diagnosis found{view, std::move(traffic.failures)};
    find_slow_loops(found, *served_, recent);
    find_process_trouble(found, recent.latest(), recent.growth());
    find_job_trouble(found, recent.latest(), recent.growth());
    find_failing_upstreams(found, *served_, recent);
    executor_findings_.find(found, *served_, *executors_, recent, latest_cpus_used_);
    find_hanging_requests(found, *served_, recent);
    find_failing_routes(found);
    return view;
}

}  // namespace sluice::detail
