#include <algorithm>

#include <fmt/format.h>

#include "monitoring/dashboard/findings.hpp"
#include "transport/close_cause.hpp"

namespace sluice::detail {

namespace {

/// The limits of one group of settings that are nearly reached.
struct shortage {
    /// `is_of_group` is given each resource.
    shortage(const snapshot& view, bool (*is_of_group)(const snapshot::resource&)) {
        for (const snapshot::resource& each : view.resources) {
            if (is_of_group(each) && each.limit > 0 && each.used >= 0.9 * each.limit.value_or(0)) {
                problems += fmt::format(" {}: {} of the limit is in use.", each.name,
                                        as_percent(each.used / each.limit.value_or(1)));
                if (!each.setting.empty()) {
                    change += fmt::format("{}{} = {:.0f}", change.empty() ? "" : "\n", each.setting,
                                          2 * each.limit.value_or(0));
                }
            }
        }
    }

    /// Each sentence begins with a space.
    std::string problems;
    std::string change;
};

double closed_lately(const snapshot& view, close_cause cause) {
    const auto found =
        view.closed_connections.find(std::string{close_cause_names[static_cast<std::size_t>(cause)]});
    return found == view.closed_connections.end() ? 0 : found->second * view.window_s;
}

void find_failed_reload(diagnosis& found, const metric_readings& latest) {
    if (const auto reload = latest.by("sluice_config_last_reload_successful", "");
        !reload.empty() && reload.begin()->second.value == 0) {
        found.report({"The last reload has failed, so the server does not run as its settings say.",
                      "Mend the settings before the next restart, which would fail too. The log and "
                      "--check-config name the mistake.",
                      "failed_reload", "", "", "executors.md#reloading"});
    }
}

void find_throttling(diagnosis& found) {
    if (found.view().throttled > 0.01) {
        found.report(
            {fmt::format(
                 "The container's CPU limit stops the whole process, light routes too, for {} of the time.",
                 as_percent(found.view().throttled)),
             "Raise the limit, or lower the executors' threads to the CPUs that it allows. Leave their "
             "`pace` on.",
             "throttled", "", "", "resources.md#in-a-container"});
    }
}

void find_short_memory(diagnosis& found) {
    const shortage lack{found.view(), [](const snapshot::resource& each) {
                            // A cache is meant to fill.
                            return each.unit == "bytes" && !each.setting.starts_with("jobs.") &&
                                   each.setting != "limits.total_cache_bytes";
                        }};
    const explained_failures failed = found.claim(failure_cause::memory);
    const double closed = closed_lately(found.view(), close_cause::memory);
    if (lack.problems.empty() && !failed.are_notable() && closed == 0) {
        return;
    }
    found.report({fmt::format("Memory {} short.{}{}{}", lack.problems.empty() ? "has run" : "is",
                              lack.problems, failed.as_effect(),
                              closed > 0 ? fmt::format(" The server has closed {} for it.",
                                                       count_of(closed, "connection"))
                                         : ""),
                  "The refused requests name their clients and the limit, and the log names those that were "
                  "closed. Stream large bodies and answers. "
                  "If the machine has room, raise that limit, or the container's.",
                  "memory", "", lack.change, "resources.md#memory"});
}

void find_connection_limits(diagnosis& found, const metric_readings& growth) {
    constexpr const char* manual = "resources.md#connections";
    const snapshot& view = found.view();
    const shortage lack{view,
                        [](const snapshot::resource& each) { return each.setting == "limits.connections"; }};
    const explained_failures failed = found.claim(failure_cause::connections);
    if (const double refused = closed_lately(view, close_cause::connection_limit);
        refused > 0 || !lack.problems.empty() || failed.are_notable()) {
        found.report({fmt::format("The server {} short of connections.{}{}{}",
                                  lack.problems.empty() ? "has run" : "is", lack.problems,
                                  refused > 0 ? fmt::format(" It has refused {} in the last minute.",
                                                            count_of(refused, "connection"))
                                              : "",
                                  failed.as_effect()),
                      "If the machine has room, raise limits.connections, which by default follows the limit "
                      "on open files. "
                      "If a few clients hold them, set limits.connections_per_client.",
                      "connections", "", lack.change, manual});
    }
    if (const double refused = closed_lately(view, close_cause::client_limit); refused > 0) {
        found.report(
            {fmt::format("The server has refused {} in the last minute, of clients that had too many.",
                         count_of(refused, "connection")),
             "The log names them. If one is a proxy, raise or remove limits.connections_per_client.",
             "client_connections", "", "limits.connections_per_client = 0", manual});
    }
    const explained_failures without_file = found.claim(failure_cause::open_files);
    const bool cannot_accept = growth.total("sluice_connections_accept_errors_total").value > 0;
    if (cannot_accept || without_file.are_notable()) {
        found.report(
            {fmt::format("The process has run out of descriptors{}.{}",
                         cannot_accept ? ", and could not accept connections" : "", without_file.as_effect()),
             "Look for files or sockets that the application leaves open, or raise the limit on open files.",
             "descriptors", "", "LimitNOFILE=1048576  # in a systemd unit", manual});
    }
}

/// Every public port gets a few such connections from scanners.
void find_failing_connections(diagnosis& found) {
    const snapshot& view = found.view();
    const auto report = [&](close_cause cause, double least_share, std::string_view fate,
                            snapshot::finding rest) {
        const double closed = closed_lately(view, cause);
        if (const double share = closed / std::max(view.new_connections * view.window_s, 1.0);
            share > least_share) {
            rest.problem = fmt::format("In the last minute, {} {}, which is {} of the new ones.",
                                       count_of(closed, "connection"), fate, as_percent(share));
            found.report(std::move(rest));
        }
    };
    report(close_cause::handshake_overload, 0.01, "found the I/O threads too busy for a TLS handshake",
           {"", "Have clients keep their connections, use an ECDSA certificate, or add CPUs.",
            "handshake_overload", "", "", "deployment.md#tls"});
    report(close_cause::tls_failure, 0.1, "failed in TLS",
           {"",
            "The log names the cause. See that the certificate is current and has its chain, and that "
            "clients use https.",
            "tls", "", "", "deployment.md#tls"});
    report(close_cause::proxy_header, 0.1, "came without a valid PROXY protocol header",
           {"", "Have the balancer send that header, or turn it off for the listener.", "proxy_header", "",
            "server.proxy_protocol = false", "deployment.md#behind-a-tcp-load-balancer"});
    report(close_cause::stalled_reader, 0.01, "stopped reading a response",
           {"", "The log names the clients. If they are only slow, raise limits.body_timeout_ms.",
            "stalled_readers", "", "", "resources.md#memory"});
}

double due_jobs_in(const metric_readings& gauges) {
    return gauges.total("sluice_background_jobs_queued").value -
           gauges.total("sluice_background_jobs_delayed").value;
}

void find_job_backlog(diagnosis& found, const metric_readings& latest, const metric_readings& growth) {
    const double waiting = due_jobs_in(latest);
    const double gained = due_jobs_in(growth);
    // Other processes may run the jobs, so what has left the queue is counted too.
    const double done = std::max(growth.total("sluice_background_jobs_finished_total").value,
                                 growth.total("sluice_background_jobs_submitted_total").value -
                                     growth.total("sluice_background_jobs_queued").value);
    const double seconds = found.view().window_s;
    if (seconds >= 30 && gained >= 10 && waiting * seconds > 300 * done) {
        found.report({fmt::format("Background jobs pile up: {} are due, which is {} more than {} ago. {}",
                                  in_words(waiting), in_words(gained), as_time(seconds),
                                  done > 0 ? fmt::format("At the present rate, the last starts in {}.",
                                                         as_time(waiting * seconds / done))
                                           : "None has ended since."),
                      "See that their executor has workers. Give it more, or let jobs take all of them.",
                      "job_backlog", "", "jobs.share = 1", "jobs.md#jobs-beside-requests"});
    }
}

}  // namespace

void find_process_trouble(diagnosis& found, const metric_readings& latest, const metric_readings& growth) {
    find_failed_reload(found, latest);
    find_throttling(found);
    find_short_memory(found);
    find_connection_limits(found, growth);
    find_failing_connections(found);
}

void find_job_trouble(diagnosis& found, const metric_readings& latest, const metric_readings& growth) {
    find_job_backlog(found, latest, growth);
    const shortage lack{found.view(),
                        [](const snapshot::resource& each) { return each.setting.starts_with("jobs."); }};
    const explained_failures failed = found.claim(failure_cause::job_store);
    if (const double errors = growth.total("sluice_background_store_errors_total").value; errors > 0) {
        found.report({fmt::format("The store of background jobs has failed {} in the last minute.{}",
                                  count_of(errors, "time"), failed.as_effect()),
                      "The log names the cause, such as a full disk or a Redis that cannot be reached.",
                      "job_store_down", "", "", "jobs.md#failures"});
    } else if (!lack.problems.empty() || failed.are_notable()) {
        found.report({fmt::format("The store of background jobs {}.{}{}",
                                  lack.problems.empty() ? "has had no room for submissions" : "is full",
                                  lack.problems, failed.as_effect()),
                      "If jobs are queued, give them more workers. If those that have ended fill it, lower "
                      "jobs.keep_ms. Or raise the limit, which each refusal names.",
                      "job_store_full", "", lack.change, "jobs.md#stores"});
    }
    for (const auto& [route, failures] :
         growth.by("sluice_background_jobs_finished_total", "route", {{"state", "failed"}})) {
        const double ended = growth.total("sluice_background_jobs_finished_total", {{"route", route}}).value;
        if (failures.value > 0.01 * ended) {
            found.report(
                {fmt::format("Of the background jobs of {}, {} failed in the last minute, which is {}.",
                             route, in_words(failures.value), as_percent(failures.value / ended)),
                 "Each has an error and a result, and the log has what a handler threw. Retry them once that "
                 "is mended.",
                 "failing_jobs", route, "app.list_jobs({.state = sluice::background_job_state::failed})",
                 "jobs.md#from-code"});
        }
    }
}

}  // namespace sluice::detail
