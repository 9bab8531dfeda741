#include "load/summary.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

#include "text/table.hpp"

namespace sluice::bench {
namespace {

/// If the p99 send lag exceeds this, the generator's own delay distorts the results.
constexpr double max_lag_ms = 10;

std::optional<percentiles> percentiles_of(const latencies& all) {
    if (all.count() == 0) {
        return std::nullopt;
    }
    return percentiles{all.quantile_ms(0.5), all.quantile_ms(0.9), all.quantile_ms(0.99),
                       all.quantile_ms(0.999), all.quantile_ms(1)};
}

latency_range range_of(const tally& counts, double share) {
    std::vector<double> values;
    for (const latencies& slice : counts.slices) {
        if (slice.count() > 0) {
            values.push_back(slice.quantile_ms(share));
        }
    }
    return values.empty() ? latency_range{}
                          : latency_range{std::ranges::min(values), std::ranges::max(values)};
}

void check_thresholds(const route_load& route, const figures& got, std::vector<std::string>& broken) {
    std::uint64_t unanswered = 0;
    for (const auto& [outcome, count] : got.outcomes) {
        unanswered += outcome == "timeout" || outcome == "unsent" ? count : 0;
    }
    const auto check_latency = [&](std::uint64_t percent, std::optional<seconds> most,
                                   double percentiles::* which) {
        const bool is_known = got.latency_ms && unanswered * 100 <= got.requests * (100 - percent);
        if (most && (!is_known || *got.latency_ms.*which > most->count() * 1000)) {
            broken.push_back(fmt::format(
                "{0}: p{1} is {2}, but max_p{1} is {3}", route.name, percent,
                is_known ? in_ms(*got.latency_ms.*which) : "unknown, as too few succeeded before the timeout",
                in_ms(most->count() * 1000)));
        }
    };
    check_latency(50, route.limits.max_p50, &percentiles::p50);
    check_latency(90, route.limits.max_p90, &percentiles::p90);
    check_latency(99, route.limits.max_p99, &percentiles::p99);
    const double failed =
        100 * static_cast<double>(got.failed) / std::max(static_cast<double>(got.requests), 1.0);
    if (const auto most = route.limits.max_failed_percent; most && failed > *most) {
        broken.push_back(
            fmt::format("{}: {}% failed, but max_failed_percent is {}", route.name, rounded(failed), *most));
    }
    if (const auto least = route.limits.min_goodput; least && got.goodput < *least) {
        broken.push_back(fmt::format("{}: goodput is {}, but min_goodput is {}", route.name,
                                     rounded(got.goodput), *least));
    }
}

table_row row_of(const std::string& name, const figures& got) {
    table_row row{name, std::to_string(got.requests), rounded(got.offered_rate), rounded(got.achieved_rate),
                  rounded(got.goodput)};
    for (const auto which :
         {&percentiles::p50, &percentiles::p90, &percentiles::p99, &percentiles::p999, &percentiles::max}) {
        row.push_back(got.latency_ms ? in_ms(*got.latency_ms.*which) : "-");
    }
    return row;
}

}  // namespace

figures figures_of(std::span<const tally> routes, seconds duration) {
    figures sum;
    tally all;
    for (const tally& each : routes) {
        all.successes.add(each.successes);
        all.other_answers.add(each.other_answers);
        all.within_target += each.within_target;
        all.delivered += each.delivered;
        for (const auto& [outcome, count] : each.outcomes) {
            sum.outcomes[outcome] += count;
            sum.requests += count;
            sum.failed += outcome == "interrupted" ? 0 : count;
        }
    }
    const auto rate = [&](std::uint64_t count) {
        return count == 0 ? 0 : static_cast<double>(count) / duration.count();
    };
    sum.failed -= all.successes.count();
    sum.offered_rate = rate(sum.requests);
    sum.achieved_rate = rate(all.delivered);
    sum.goodput = rate(all.within_target);
    sum.latency_ms = percentiles_of(all.successes);
    sum.refusal_latency_ms = percentiles_of(all.other_answers);
    return sum;
}

run_summary summarise(const scenario& plan, const measurement& measured) {
    run_summary summary;
    static_cast<figures&>(summary) = figures_of(measured.routes, measured.duration);
    summary.duration_s = measured.duration.count();
    summary.interrupted = measured.interrupted;
    summary.connections = measured.connections;
    summary.send_lag_p99_ms = measured.lag.quantile_ms(0.99);
    summary.fell_behind = summary.send_lag_p99_ms > max_lag_ms;
    std::map<std::string, std::vector<tally>> by_client;
    for (std::size_t index = 0; index < plan.routes.size(); ++index) {
        const route_load& route = plan.routes[index];
        const figures& own = summary.routes[route.name] =
            figures_of({&measured.routes[index], 1}, measured.duration);
        check_thresholds(route, own, summary.broken_thresholds);
        summary.noise_ms[route.name] = {range_of(measured.routes[index], 0.5),
                                        range_of(measured.routes[index], 0.99)};
        if (!route.client.empty()) {
            by_client[route.client].push_back(measured.routes[index]);
        }
    }
    for (const auto& [client, routes] : by_client) {
        summary.clients[client] = figures_of(routes, measured.duration);
    }
    const std::string_view prefix = plan.server.path;
    const auto leaves_prefix = [prefix](const route_load& route) {
        return !route.path_of(0).starts_with(prefix);
    };
    if (const auto route = std::ranges::find_if(plan.routes, leaves_prefix); route != plan.routes.end()) {
        summary.warnings.push_back(fmt::format(
            "A route's path replaces the url's, so {} was asked for without {}.", route->path_of(0), prefix));
    }
    if (summary.fell_behind) {
        summary.warnings.push_back(fmt::format(
            "The generator fell behind: 1% of the requests left {} late or more, which their latency "
            "includes. {}",
            in_ms(summary.send_lag_p99_ms),
            measured.ran_out_of_connections
                ? fmt::format("All {} connections were busy: raise max_connections, or `ulimit -n`.",
                              plan.max_connections)
                : "Give it a CPU of its own, or lower the rate."));
    }
    if (!measured.first_error.empty()) {
        summary.warnings.push_back("The first connection error: " + measured.first_error);
    }
    return summary;
}

std::string outcomes_text(const figures& counted) {
    std::vector<std::string> parts;
    parts.reserve(counted.outcomes.size());
    for (const auto& [outcome, count] : counted.outcomes) {
        parts.push_back(fmt::format("{} × {}", count, outcome));
    }
    return parts.empty() ? "no request was due" : fmt::to_string(fmt::join(parts, ", "));
}

std::string to_text(const scenario& plan, const run_summary& summary) {
    table rows{
        {"route", "requests", "offered/s", "achieved/s", "goodput/s", "p50", "p90", "p99", "p99.9", "max"}};
    std::string outcomes;
    for (const route_load& route : plan.routes) {
        const figures& own = summary.routes.at(route.name);
        rows.push_back(row_of(route.name, own));
        outcomes += fmt::format("{}: {}; goodput is what succeeded within {}", route.name, outcomes_text(own),
                                in_ms(route.target.count() * 1000));
        outcomes += own.refusal_latency_ms
                        ? fmt::format("; the median refusal took {}\n", in_ms(own.refusal_latency_ms->p50))
                        : "\n";
    }
    if (plan.routes.size() > summary.clients.size()) {
        for (const auto& [client, own] : summary.clients) {
            rows.push_back(row_of("all from " + client, own));
        }
    }
    if (plan.routes.size() > 1) {
        rows.push_back(row_of("all", summary));
    }
    std::string text = fmt::format(
        "{} for {} s{}, on {} connections\n\n{}\nLatency counts from the due time, and is that of successes "
        "alone.\n{}",
        plan.server.socket_path.empty() ? plan.server.origin : plan.server.socket_path,
        rounded(summary.duration_s), summary.interrupted ? " (interrupted)" : "", summary.connections,
        to_text(rows), outcomes);
    for (const std::string& warning : summary.warnings) {
        text += warning + "\n";
    }
    for (const std::string& threshold : summary.broken_thresholds) {
        text += "Failed: " + threshold + "\n";
    }
    for (const std::string& regression : summary.regressions) {
        text += "Worse than the baseline: " + regression + "\n";
    }
    return text;
}

}  // namespace sluice::bench
