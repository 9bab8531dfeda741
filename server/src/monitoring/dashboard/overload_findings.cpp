#include <cmath>

#include <fmt/format.h>

#include "monitoring/dashboard/executor_case.hpp"

namespace sluice::detail {

namespace {

using executor_view = snapshot::executor_view;

std::string name_culprits(const executor_view& workers) {
    if (workers.routes.empty() || workers.clients.empty()) {
        return "";
    }
    const snapshot::client_share& client = workers.clients.front();
    return fmt::format(" {} is {} of its load, and {} {} of it.", workers.routes.front().route,
                       as_percent(workers.routes.front().load),
                       client.load >= 0.2
                           ? fmt::format("the client {} asks for",
                                         client.client.empty() ? "without an address" : client.client)
                           : "no client asks for more than",
                       as_percent(client.load));
}

/// Fills in the cure and the change.
snapshot::finding cure_for_load(const executor_case& subject, const snapshot::executor_rates& rates,
                                bool are_cpus_busy) {
    const executor_view& workers = subject.workers;
    snapshot::finding advice{.problem = "",
                             .cure = "",
                             .kind = "overload",
                             .subject = workers.name,
                             .manual = "overload.md#load-shedding"};
    if (workers.clients.size() > 1 && workers.clients.front().load > 0.5) {
        advice.cure =
            "The other clients keep their fair share. To turn that one away sooner, limit its rate.";
        advice.change = fmt::format(
            "app.group(\"\", sluice::rate_limit({{.requests = {:.0f}, .per = 1min}}))  // and add the route "
            "to it",
            std::max(60 * std::max(rates.capacity, rates.goodput) / 2, 1.0));
        advice.manual = "overload.md#fair-shares";
    } else if (workers.has_worker_processes) {
        advice.cure = rates.goodput > 0 ? "Start more worker processes."
                                        : "Its worker processes finish nothing, so they may be stuck. Look "
                                          "at their logs, and restart them.";
        advice.manual = "scaling.md#workers-and-frontends";
    } else if (are_cpus_busy) {
        advice.cure =
            "The CPUs are all busy, so more threads will not help. Make the work cheaper, cache its answers, "
            "or move it to other machines.";
        advice.change = subject.can_leave_process(true)
                            ? fmt::format("[executors.{}]\nbackend = \"redis\"", workers.name)
                            : "";
        advice.manual = "executors.md#threads-processes-or-redis";
    } else {
        const auto threads = static_cast<double>(std::max<std::size_t>(workers.workers, 1));
        const double factor = rates.capacity > 0 ? std::max(1.25 * rates.load / rates.capacity, 1.5) : 2;
        advice.cure = "CPUs are idle, so give it more threads, unless what they wait for is overloaded too.";
        advice.change = fmt::format("[executors.{}]\nthreads = {:.0f}  # now {}", workers.name,
                                    std::ceil(factor * threads), workers.workers);
    }
    return advice;
}

/// By the last few seconds, so that it comes and goes with the trouble.
std::string describe_overload(const executor_view& workers, bool& queue_stands) {
    constexpr std::size_t spans = 2;
    if (workers.history.size() < spans) {
        return "";
    }
    const std::span latest = std::span{workers.history}.last(spans);
    const snapshot::executor_rates& last = latest.back();
    queue_stands = std::ranges::all_of(latest, [](const auto& rates) {
        return rates.waiting > 0 && (rates.wait_ms > std::max(2 * rates.run_ms, 50.0) || rates.goodput == 0);
    });
    const bool lacks_room = std::ranges::any_of(workers.refusals, [](const auto& each) {
        return each.first != "unavailable" && each.first != "lost" && each.first != "unsendable";
    });
    // Idle workers refuse what comes to them too late.
    const bool is_busy = workers.has_worker_processes ||
                         2 * workers.running.size() >= std::min(workers.workers, max_jobs_watched) ||
                         (last.capacity > 0 && 2 * last.goodput >= last.capacity);
    if (lacks_room && is_busy &&
        std::ranges::all_of(latest, [](const auto& rates) { return rates.refused > 0.01 * rates.load; })) {
        return fmt::format(
            "The executor '{}' is overloaded. It is asked for {} jobs a second, finishes {}, and refuses {}.",
            workers.name, in_words(last.load), in_words(last.goodput), in_words(last.refused));
    }
    if (!queue_stands) {
        return "";
    }
    return fmt::format("The executor '{}' has a standing queue of {}, and {}.", workers.name,
                       count_of(static_cast<double>(last.waiting), "job"),
                       last.goodput == 0
                           ? "none has finished lately"
                           : fmt::format("they wait {} to run for {}", as_time(last.wait_ms / 1000),
                                         as_time(last.run_ms / 1000)));
}

}  // namespace

void find_overload(diagnosis& found, const executor_case& subject, bool are_cpus_busy) {
    const executor_view& workers = subject.workers;
    bool queue_stands = false;
    const std::string overload = describe_overload(workers, queue_stands);
    const explained_failures failed = found.claim([&](const route_failures& each) {
        // A route that is in time for some is late for others because they have waited.
        const auto traffic = std::ranges::find(found.view().routes, each.route, &snapshot::traffic::name);
        const bool has_answers = traffic != found.view().routes.end() && traffic->p50_ms > 0;
        return subject.has(each, failure_cause::queue) ||
               (!overload.empty() && has_answers && subject.was_late_for(each));
    });
    if (overload.empty() && !failed.are_notable()) {
        return;
    }
    snapshot::finding advice =
        cure_for_load(subject, overload.empty() ? workers.rates : workers.history.back(), are_cpus_busy);
    advice.problem =
        overload.empty()
            ? fmt::format("In the last minute, the executor '{}' has had no worker in time for {}.{}",
                          workers.name, failed.in_words(), name_culprits(workers))
            : overload + name_culprits(workers) + failed.as_effect();
    if (queue_stands && !workers.refusals.contains("refused_deadline") &&
        !workers.refusals.contains("expired")) {
        advice.cure += fmt::format(
            " To bound the wait, set executors.{}.deadline_ms a little below your clients' timeout.",
            workers.name);
    }
    found.report(std::move(advice));
}

}  // namespace sluice::detail
