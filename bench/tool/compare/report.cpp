#include "compare/report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <sluice/server/http/html.hpp>

#include "compare/verdict.hpp"
#include "text/chart.hpp"

namespace sluice::bench {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sluice-bench comparison</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; color: #1b1b1b; background: white; }
header { background: #eef6fc; border-left: 6px solid #0072b2; padding: .2rem 1.2rem; }
pre { background: #f4f4f4; padding: .8rem; white-space: pre-wrap; }
header pre { background: white; }
table { border-collapse: collapse; font-size: 14px; width: 100%; }
td, th { padding: .3rem .6rem; border-bottom: 1px solid #ddd; text-align: right; }
td:first-child, th:first-child { text-align: left; }
.range { display: block; }
.chosen { background: #eef6fc; font-weight: bold; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 0 2rem; }
.legend { list-style: none; margin: 0; padding: 0; font-size: 14px; }
.legend li { display: flex; align-items: baseline; gap: .5rem; }
.legend svg { flex: none; }
h1, li, p, pre, td:first-child, td:nth-child(2) { overflow-wrap: anywhere; }
td:first-child { min-width: 9rem; width: 28%; }
.warning { background: #fff4e0; padding: .6rem 1.2rem; }
@media screen and (max-width: 56rem) {
  h1 { font-size: 1.2rem; }
  table, tbody, tr { display: block; }
  tr { padding: .4rem 0; border-bottom: 1px solid #ddd; }
  tr:first-child { display: none; }
  td { display: flex; gap: .3rem; padding: .05rem .6rem; border: 0; }
  td:first-child { width: auto; font-weight: bold; }
  td + td::before { content: attr(data-heading); flex: 1; color: #555; font-weight: normal; text-align: left; }
}
</style>
)";

using figure_of_trial = std::optional<double> (*)(const trial&);

std::optional<double> p99_of(const figures& got) {
    return got.latency_ms ? std::optional{got.latency_ms->p99} : std::nullopt;
}

/// The medians over the repeats, at the loads where every repeat has the figure.
chart_line line_of(const comparison& result, std::size_t index, figure_of_trial figure) {
    const candidate& tried = result.candidates[index];
    chart_line line{.name = tried.name(), .colour = index, .bold = index == result.advice.choice};
    for (std::size_t step = 0; step < result.loads.size(); ++step) {
        const spread values =
            tried.over_repeats([&](const sweep& trials) { return figure(trials[step]).value_or(-1); });
        if (values.least >= 0) {
            line.points.push_back({sent_load(result, step), values.median});
        }
    }
    return line;
}

chart chart_of(const comparison& result, std::string y_label, bool logarithmic, figure_of_trial figure) {
    chart drawn{"heavy requests sent in a second", std::move(y_label), logarithmic};
    for (std::size_t index = 0; index < result.candidates.size(); ++index) {
        drawn.lines.push_back(line_of(result, index, figure));
    }
    return drawn;
}

std::string section_of(std::string_view title, std::string_view reading, const chart& drawn,
                       std::string_view if_empty) {
    const bool is_empty =
        std::ranges::all_of(drawn.lines, [](const chart_line& each) { return each.points.empty(); });
    return fmt::format("<section>\n<h2>{}</h2>\n<p>{}</p>\n{}</section>\n", title,
                       is_empty ? if_empty : reading, is_empty ? "" : to_html(drawn));
}

std::string charts_of(const comparison& result) {
    chart waiting = chart_of(result, "mean, ms", true, [](const trial& got) { return got.queue_wait_ms; });
    for (std::size_t index = 0; index < result.candidates.size(); ++index) {
        const chart_line running = line_of(result, index, [](const trial& got) { return got.run_ms; });
        waiting.lines.push_back({.name = "", .points = running.points, .colour = index, .dashed = true});
    }
    return section_of(
               "Latency against load",
               "Lower is better; the bold line is the recommendation. Where a line climbs, requests have "
               "begun to queue. Only successes count here.",
               chart_of(result, "heavy p99, ms", true, [](const trial& got) { return p99_of(got.heavy); }),
               "No heavy request succeeded.") +
           section_of(
               "Goodput against load",
               "Heavy requests that succeeded within their target. Higher is better. A line that stays level "
               "in overload is healthy; one that falls is working for clients who have gone.",
               chart_of(result, "goodput in a second", false,
                        [](const trial& got) { return std::optional{got.lasting_goodput()}; }),
               "") +
           section_of(
               "Light routes beside heavy work",
               "A level line means that heavy work does not hurt the light routes.",
               chart_of(result, "light p99, ms", true, [](const trial& got) { return p99_of(got.light); }),
               "To see this, add a route with <code>light = true</code> to the scenario.") +
           section_of(
               "Queue wait against run time",
               "Solid lines are the wait for a worker, and dashed ones the time on it. Once the wait is the "
               "longer, more workers help, unless the run time grows with them: then the CPUs are the limit.",
               waiting, "To see this, call <code>app.serve_metrics()</code> in the program.");
}

std::string method_of(const comparison& result, const scenario& plan) {
    const std::size_t repeats = result.candidates.front().sweeps.size();
    table routes{{"route", "request", "rate", "target"}};
    for (const route_load& each : plan.routes) {
        // A report is passed around, and a query may hold a key.
        const std::string path{each.path_of(0).substr(0, each.path_of(0).find('?'))};
        routes.push_back({each.name, each.method + " " + path + (each.paths.size() > 1 ? " and others" : ""),
                          rounded(each.rate) + (each.light ? "/s, light" : "/s, scaled"),
                          in_ms(each.target.count() * 1000)});
    }
    return fmt::format(
        "<h2>Machine and settings</h2>\n<p>{}. The generator ran on the same machine.</p>\n"
        "<p>{}. Each load lasted {} s after {} s of warm-up, with {} arrivals from the "
        "seed {}, "
        "and clients that wait {} s. Latency counts from when a request was "
        "due.</p>\n{}<pre>{}</pre>\n<pre>{}</pre>\n",
        escape_html(result.machine),
        repeats == 1 ? "One repeat" : fmt::format("{} interleaved repeats", repeats),
        rounded(plan.duration.count()), rounded(plan.warmup.count()), plan.poisson ? "Poisson" : "even",
        plan.seed, rounded(plan.timeout.count()), to_html(routes),
        escape_html(fmt::to_string(fmt::join(result.command, " "))), escape_html(result.settings));
}

}  // namespace

std::string to_text(const comparison& result) {
    table scores = score_table(result);
    scores[result.advice.choice + 1].front() += " *";
    std::string text =
        fmt::format("{}\n{} The star marks the recommendation.\n\n", to_text(scores), score_legend);
    for (const std::string& warning : result.warnings) {
        text += warning + "\n\n";
    }
    return text + fmt::format("Use {}.\n- {}\n\n{}", result.candidates[result.advice.choice].name(),
                              fmt::join(result.advice.reasons, "\n- "), result.advice.toml);
}

std::string to_html(const comparison& result, const scenario& plan) {
    std::string html = fmt::format("{}<header>\n<h1>Use {}</h1>\n<ul>\n", page_head,
                                   escape_html(result.candidates[result.advice.choice].name()));
    for (const std::string& reason : result.advice.reasons) {
        html += fmt::format("<li>{}</li>\n", escape_html(reason));
    }
    html += fmt::format("</ul>\n<p>Put this in the program's settings file:</p>\n<pre>{}</pre>\n</header>\n",
                        escape_html(result.advice.toml));
    for (const std::string& warning : result.warnings) {
        html += fmt::format("<p class='warning'>{}</p>\n", escape_html(warning));
    }
    return html +
           fmt::format("<h2>The candidates</h2>\n{}<p>{}</p>\n",
                       to_html(score_table(result), result.advice.choice + 1), score_legend) +
           "<div class='charts'>\n" + charts_of(result) + "</div>\n" + method_of(result, plan);
}

}  // namespace sluice::bench
