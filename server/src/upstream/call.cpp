#include "upstream/call.hpp"

#include <sluice/async/timer.hpp>
#include <sluice/executor/detail/step_stop_link.hpp>
#include <sluice/server/detail/from_text.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/middleware/ids.hpp"
#include "http/date.hpp"
#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

bool is_transient(status code) noexcept {
    return code == status::too_many_requests || code == status::bad_gateway ||
           code == status::service_unavailable || code == status::gateway_timeout;
}

bool is_transient(upstream_failure why) noexcept {
    return why == upstream_failure::unreachable || why == upstream_failure::broken;
}

/// Zero if the answer names no time.
async::duration retry_after(const response& answer) {
    constexpr double max_seconds = 86'400;
    const std::string_view text = answer.header("Retry-After").value_or("0");
    std::optional<double> seconds = from_text<double>(std::string{text});
    if (const std::optional<std::time_t> date = seconds ? std::nullopt : parse_http_date(text)) {
        seconds = std::difftime(*date, std::time(nullptr));
    }
    return std::chrono::duration_cast<async::duration>(
        std::chrono::duration<double>{std::clamp(seconds.value_or(0), 0.0, max_seconds)});
}

async::duration random_time_below(async::duration bound) {
    return std::chrono::duration_cast<async::duration>(bound * random_fraction());
}

}  // namespace

call::call(upstream_state& target, dispatcher& thread, const call_context& context, outgoing_request&& asked,
           bool streams_answer)
    : plan_{target, thread, context, std::move(asked), streams_answer} {}

task<> call::run(response& answer, request_context* request, step_deadline rule) {
    async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    std::optional<request_scope> scope;  // The caller's may say that it is on a worker.
    inherited.context = request ? &scope.emplace(*request, rule) : nullptr;
    const step_stop_link link{inherited, request};
    for (std::optional<async::duration> pause;;) {
        try {
            if (pause) {
                co_await sleep_for(*pause);
            }
            const async::time_point began = plan_.now();
            co_await attempt_.emplace(plan_, retries_ + redirects_).run(answer);
            pause = is_transient(answer.code()) ? plan_retry(retry_after(answer)) : std::nullopt;
            if (!is_transient(answer.code())) {
                plan_.target->health.on_success(plan_.kind, plan_.now() - began);
            }
            if (!pause && !follow_redirect(answer)) {
                co_return;
            }
        } catch (const upstream_error& error) {
            pause = is_transient(error.why()) ? plan_retry({}) : std::nullopt;
            if (!pause) {
                throw;
            }
        } catch (const cancelled&) {
            if (request && request->cancel.is_stopped(stop_scope::steps)) {
                request->owner->on_step_abandoned();
            }
            throw;
        }
        attempt_.reset();
    }
}

std::optional<async::duration> call::plan_retry(async::duration asked_for) {
    constexpr std::chrono::milliseconds first_backoff{25};
    constexpr std::chrono::milliseconds max_pause_of_worker{100};
    if (retries_ >= plan_.settings->retries || !may_repeat(plan_.asked)) {
        return std::nullopt;
    }
    const async::duration pause =
        asked_for + random_time_below(first_backoff * (1 << retries_) + asked_for / 4);
    if ((plan_.context.blocks_worker && pause > max_pause_of_worker) ||
        !plan_.target->health.take_retry(plan_.deadline - plan_.now() - pause)) {
        return std::nullopt;
    }
    ++retries_;
    plan_.target->meter.record_retry();
    return pause;
}

bool call::follow_redirect(const response& answer) {
    constexpr int max_redirects = 5;
    outgoing_request& asked = plan_.asked;
    const int code = static_cast<int>(answer.code());
    const std::optional<std::string_view> location =
        asked.follow_redirects ? answer.header("Location") : std::nullopt;
    const bool turns_into_get =
        code == 303 ? asked.method() != "HEAD" : (code == 301 || code == 302) && asked.method() == "POST";
    const bool is_redirect = code == 301 || code == 302 || code == 303 || code == 307 || code == 308;
    if (!is_redirect || !location || (outgoing_access::source(asked) && !turns_into_get)) {
        return false;
    }
    if (++redirects_ > max_redirects) {
        throw plan_.failure(upstream_failure::invalid, "it was redirected more than five times");
    }

    http_url next;
    try {
        next = resolve_url(plan_.server().origin + std::string{asked.target()}, *location);
    } catch (const std::invalid_argument&) {
        throw plan_.failure(upstream_failure::invalid,
                            "it was redirected to something that is no plain HTTP URL");
    }
    if (plan_.server().is_secure && !next.is_secure) {
        throw plan_.failure(upstream_failure::untrusted, "it was redirected from https to http");
    }
    const bool leaves_origin = next.origin != plan_.server().origin;
    std::erase_if(outgoing_access::fields(asked), [&](const auto& each) {
        const bool is_about_body = list_contains("Content-Type,Content-Encoding", each.first);
        return is_about_body ? turns_into_get : leaves_origin && !equals_ignoring_case(each.first, "Accept");
    });
    if (turns_into_get) {
        asked.set_body({});
        outgoing_access::type(asked) = {};
        outgoing_access::method(asked) = "GET";
    }
    outgoing_access::target(asked) = next.target();
    if (leaves_origin) {
        plan_.redirected = std::make_unique<http_url>(std::move(next));
    }
    return true;
}

}  // namespace sluice::detail
