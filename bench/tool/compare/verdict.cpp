#include "compare/verdict.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include <fmt/format.h>

namespace sluice::bench {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();

bool holds(const figures& got) {
    return got.goodput >= 0.99 * got.offered_rate;
}

/// A failed request counts as infinitely slow, so that a candidate cannot win by refusing work.
double honest_p99(const figures& got) {
    return got.latency_ms && got.failed * 100 <= got.requests ? got.latency_ms->p99 : endless;
}

double peak_goodput(const sweep& trials) {
    return std::ranges::max(trials, {}, &trial::lasting_goodput).lasting_goodput();
}

double busy_p99(const sweep& trials) {
    return honest_p99(trials[busy_load].heavy);
}

double overloaded_light_p99(const sweep& trials) {
    return honest_p99(trials.back().light);
}

spread safe_load(const comparison& result, const candidate& tried) {
    return tried.over_repeats([&](const sweep& trials) {
        const auto broken = std::ranges::find_if(
            trials, [](const trial& each) { return !holds(each.heavy) || !holds(each.light); });
        // A short trial may end before the queue has grown long enough to show that a load is too high.
        const auto held =
            std::min(broken - trials.begin(),
                     std::ranges::upper_bound(result.loads, tried.capacity) - result.loads.begin());
        return held == 0 ? 0 : result.loads[static_cast<std::size_t>(held) - 1];
    });
}

bool has_light_routes(const comparison& result) {
    return result.candidates.front().sweeps.front().back().light.requests > 0;
}

struct criterion {
    std::string name;
    double (*figure)(const sweep&);
    std::string_view unit;
    bool more_is_better;
    /// A smaller ratio, or a smaller difference, is not worth choosing by.
    double min_ratio;
    double min_difference;

    [[nodiscard]] std::string text(const candidate& tried) const {
        const double median = tried.over_repeats(figure).median;
        return std::isinf(median) ? "over 1% failed" : rounded(median) + std::string{unit};
    }

    /// Whether the first is better by more than the noise: their ranges over the repeats do not even touch.
    [[nodiscard]] bool beats(const candidate& first, const candidate& second) const {
        const spread high = (more_is_better ? first : second).over_repeats(figure);
        const spread low = (more_is_better ? second : first).over_repeats(figure);
        return high.least > low.most && high.median > low.median * min_ratio + min_difference;
    }
};

/// In order of precedence.
std::vector<criterion> criteria_for(const comparison& result) {
    std::vector<criterion> all{{"peak goodput", peak_goodput, "/s", true, 1.05, 0},
                               {fmt::format("heavy p99 at {}/s", rounded(result.loads[busy_load])), busy_p99,
                                " ms", false, 1.15, 0.5}};
    if (has_light_routes(result)) {
        all.insert(all.begin(), {"light p99 in overload", overloaded_light_p99, " ms", false, 3, 20});
    }
    return all;
}

std::string names_of(const comparison& result, const std::vector<std::size_t>& some,
                     const criterion* by = nullptr) {
    std::vector<std::string> names;
    for (const std::size_t index : some) {
        const candidate& each = result.candidates[index];
        names.push_back(by ? fmt::format("{} ({})", each.name(), by->text(each)) : each.name());
    }
    return fmt::to_string(fmt::join(names, "; "));
}

recommendation recommend(const comparison& result) {
    const std::vector<candidate>& all = result.candidates;
    std::vector<std::size_t> remaining(all.size());
    std::iota(remaining.begin(), remaining.end(), 0);
    std::vector<std::pair<criterion, std::vector<std::size_t>>> losers;
    for (const criterion& by : criteria_for(result)) {
        std::vector<std::size_t> beaten;
        std::ranges::copy_if(remaining, std::back_inserter(beaten), [&](std::size_t each) {
            return std::ranges::any_of(remaining,
                                       [&](std::size_t other) { return by.beats(all[other], all[each]); });
        });
        std::erase_if(remaining, [&](std::size_t each) { return std::ranges::count(beaten, each) > 0; });
        losers.emplace_back(by, std::move(beaten));
    }

    const auto preference = [&](std::size_t each) {
        return std::pair{-safe_load(result, all[each]).median, all[each].threads};
    };
    recommendation advice{.choice = std::ranges::min(remaining, {}, preference)};
    const candidate& chosen = all[advice.choice];
    const double safe = safe_load(result, chosen).median;
    advice.reasons.push_back(safe > 0 ? fmt::format("It takes {} heavy requests a second with 99% of them "
                                                    "within their target. Its capacity is about {}.",
                                                    rounded(safe), rounded(chosen.capacity))
                                      : "Even under the lightest load, fewer than 99% of the requests met "
                                        "their target: it may be too strict for this work.");
    for (const auto& [by, beaten] : losers) {
        if (!beaten.empty()) {
            advice.reasons.push_back(fmt::format("Its {} is {}. Ruled out by that figure: {}.", by.name,
                                                 by.text(chosen), names_of(result, beaten, &by)));
        }
    }
    std::erase(remaining, advice.choice);
    advice.ties = remaining;
    if (!advice.ties.empty()) {
        advice.reasons.push_back(
            fmt::format("The differences from these are within the noise, or too small to choose by: {}. "
                        "Of them all, this has the highest safe load, and then the fewest threads.",
                        names_of(result, advice.ties)));
    }
    advice.toml = fmt::format("[executors.{}]\nbackend = {:?}\nthreads = {}\n", result.executor,
                              chosen.backend, chosen.threads);
    return advice;
}

std::string with_range(const spread& figure) {
    const auto text = [](double value) { return std::isinf(value) ? "failed" : rounded(value); };
    if (std::isinf(figure.median)) {
        return "over 1% failed";
    }
    return figure.least == figure.most
               ? text(figure.median)
               : fmt::format("{} ({} to {})", text(figure.median), text(figure.least), text(figure.most));
}

}  // namespace

void give_verdict(comparison& result) {
    result.advice = recommend(result);
    const candidate& chosen = result.candidates[result.advice.choice];
    std::size_t late = 0;
    for (const candidate& each : result.candidates) {
        for (const sweep& trials : each.sweeps) {
            late += static_cast<std::size_t>(std::ranges::count(trials, true, &trial::fell_behind));
        }
    }
    if (late > 0) {
        result.warnings.push_back(
            fmt::format("The generator fell behind in {} of {} trials, which adds to their latencies. Give "
                        "it a CPU of its own.",
                        late, result.candidates.size() * chosen.sweeps.size() * result.loads.size()));
    }
    if (chosen.sweeps.size() < 3) {
        result.warnings.emplace_back(
            "With fewer than three repeats the noise is hardly known, and a difference may be chance.");
    }
    if (const sweep& trials = chosen.sweeps.front();
        trials.back().lasting_goodput() < peak_goodput(trials) / 2) {
        result.warnings.push_back(fmt::format(
            "In overload, goodput falls to {} a second, as requests wait beyond their target. Set "
            "executors.{}.deadline_ms a little below the target, so that those are refused at once.",
            rounded(trials.back().lasting_goodput()), result.executor));
    }
}

table score_table(const comparison& result) {
    const std::vector<criterion> criteria = criteria_for(result);
    table rows{{"candidate", "capacity", "safe load"}};
    for (const criterion& by : criteria) {
        rows.front().push_back(by.more_is_better ? by.name : by.name + ", ms");
    }
    for (const candidate& each : result.candidates) {
        table_row& row = rows.emplace_back(
            table_row{each.name(), rounded(each.capacity), with_range(safe_load(result, each))});
        for (const criterion& by : criteria) {
            row.push_back(with_range(each.over_repeats(by.figure)));
        }
    }
    return rows;
}

}  // namespace sluice::bench
