#include "compare/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>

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

/// The rate that was really sent, which chance makes differ from the one that was planned.
spread safe_load(const candidate& tried) {
    return tried.over_repeats([&](const sweep& trials) {
        // A short trial may end before the queue has grown long enough to show that a load is too high.
        const auto broken = std::ranges::find_if(trials, [&](const trial& each) {
            return !holds(each.heavy) || !holds(each.light) || each.heavy.offered_rate > tried.capacity;
        });
        return broken == trials.begin() ? 0 : std::prev(broken)->heavy.offered_rate;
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
                               {fmt::format("heavy p99 at {}/s", rounded(sent_load(result, busy_load))),
                                busy_p99, " ms", false, 1.15, 0.5}};
    if (has_light_routes(result)) {
        all.insert(all.begin(), {"light p99 in overload", overloaded_light_p99, " ms", false, 3, 20});
    }
    return all;
}

/// Indexes into a comparison's candidates.
using contenders = std::vector<std::size_t>;

std::string names_of(const comparison& result, const contenders& some, const criterion* by = nullptr) {
    std::vector<std::string> names;
    for (const std::size_t index : some) {
        const candidate& each = result.candidates[index];
        names.push_back(by ? fmt::format("{} ({})", each.name(), by->text(each)) : each.name());
    }
    return fmt::to_string(fmt::join(names, "; "));
}

/// A load test cannot show what a service loses with its priorities.
void rule_out_ignored_priorities(const comparison& result, contenders& remaining,
                                 std::vector<std::string>& reasons) {
    const auto ignores = [&](std::size_t each) { return result.candidates[each].ignores_priorities; };
    contenders ignoring;
    std::ranges::copy_if(remaining, std::back_inserter(ignoring), ignores);
    if (result.honours_priorities_now && !ignoring.empty() && ignoring.size() < remaining.size()) {
        std::erase_if(remaining, ignores);
        reasons.push_back(fmt::format("The program's routes have priorities, which these would ignore: {}.",
                                      names_of(result, ignoring)));
    }
}

/// Each loser is named with the best of the candidates that beat it.
void rule_out(const comparison& result, const criterion& by, contenders& remaining,
              std::vector<std::string>& reasons) {
    const std::vector<candidate>& all = result.candidates;
    contenders best_first = remaining;
    std::ranges::sort(best_first, {}, [&](std::size_t each) {
        return std::pair{all[each].over_repeats(by.figure).median * (by.more_is_better ? -1 : 1), each};
    });
    std::map<std::size_t, contenders> beaten_by;
    std::erase_if(remaining, [&](std::size_t each) {
        const auto winner = std::ranges::find_if(
            best_first, [&](std::size_t other) { return by.beats(all[other], all[each]); });
        if (winner != best_first.end()) {
            beaten_by[*winner].push_back(each);
        }
        return winner != best_first.end();
    });
    for (const auto& [winner, losers] : beaten_by) {
        reasons.push_back(fmt::format("By {}, {} beats {}.", by.name, names_of(result, {winner}, &by),
                                      names_of(result, losers, &by)));
    }
}

/// Keeps the candidates that no figure could part, as far as a rule prefers some. Gives why one is left.
std::string break_tie(const comparison& result, contenders& tied) {
    struct rule {
        std::string_view praise;
        std::function<double(const candidate&)> cost;
    };
    const std::array<rule, 4> rules{
        {{"keeps the present backend",
          [&](const candidate& each) { return each.backend == result.present_backend ? 0 : 1; }},
         {"changes the fewest settings",
          [](const candidate& each) { return static_cast<double>(each.changed_settings); }},
         {"has the highest safe load", [](const candidate& each) { return -safe_load(each).median; }},
         {"has the fewest threads",
          [](const candidate& each) { return static_cast<double>(each.threads); }}}};
    std::vector<std::string_view> praises;
    for (const rule& by : rules) {
        const auto cost = [&](std::size_t each) { return by.cost(result.candidates[each]); };
        const double least = cost(std::ranges::min(tied, {}, cost));
        if (std::erase_if(tied, [&](std::size_t each) { return cost(each) > least; }) > 0) {
            praises.push_back(by.praise);
        }
    }
    if (tied.size() > 1) {
        praises.emplace_back("was listed first");
    }
    return fmt::to_string(fmt::join(praises, ", and then "));
}

std::string toml_for(const comparison& result, const candidate& chosen) {
    const std::string executor = "executors." + result.executor;
    std::map<std::string, std::string> sections{
        {executor, fmt::format("backend = {:?}\nthreads = {}\n", chosen.backend, chosen.threads)}};
    for (const std::string& setting : chosen.settings) {
        const std::size_t equals = setting.find('=');
        const std::size_t name = setting.rfind('.', equals) + 1;
        const std::string value = setting.substr(equals + 1);
        const bool is_bare =
            value == "true" || value == "false" || detail::from_text<double>(std::string{value});
        sections[setting.substr(0, std::max<std::size_t>(name, 1) - 1)] += fmt::format(
            "{} = {}\n", setting.substr(name, equals - name), is_bare ? value : fmt::format("{:?}", value));
    }
    std::string toml;
    for (const auto& [name, lines] : sections) {
        toml += name.empty() ? lines : fmt::format("{}[{}]\n{}", toml.empty() ? "" : "\n", name, lines);
    }
    return toml;
}

recommendation recommend(const comparison& result) {
    recommendation advice;
    contenders remaining(result.candidates.size());
    std::iota(remaining.begin(), remaining.end(), 0);
    rule_out_ignored_priorities(result, remaining, advice.reasons);
    for (const criterion& by : criteria_for(result)) {
        rule_out(result, by, remaining, advice.reasons);
    }

    advice.ties = remaining;
    const std::string why = break_tie(result, remaining);
    advice.choice = remaining.front();
    std::erase(advice.ties, advice.choice);
    if (!advice.ties.empty()) {
        advice.reasons.push_back(
            fmt::format("It ties with {}: the differences are within the noise, or too small to choose by. "
                        "It is chosen because it {}.",
                        names_of(result, advice.ties), why));
    }

    const candidate& chosen = result.candidates[advice.choice];
    const double safe = safe_load(chosen).median;
    advice.reasons.insert(advice.reasons.begin(),
                          safe > 0 ? fmt::format("It takes {} heavy requests a second with 99% of them "
                                                 "within their target. Its capacity is about {}.",
                                                 rounded(safe), rounded(chosen.capacity))
                                   : "Even under the lightest load, fewer than 99% of the requests met their "
                                     "target: it may be too strict for this work.");
    advice.toml = toml_for(result, chosen);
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
    if (!result.present_backend.empty() &&
        std::ranges::count(result.candidates, result.present_backend, &candidate::backend) == 0) {
        result.warnings.push_back(fmt::format(
            "The program's present backend, {}, was not tried. To compare with it, name it in --backends.",
            result.present_backend));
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

double sent_load(const comparison& result, std::size_t step) {
    return result.candidates.front()
        .over_repeats([step](const sweep& trials) { return trials[step].heavy.offered_rate; })
        .median;
}

table score_table(const comparison& result) {
    const std::vector<criterion> criteria = criteria_for(result);
    table rows{{"candidate", "capacity", "safe load"}};
    for (const criterion& by : criteria) {
        rows.front().push_back(by.more_is_better ? by.name : by.name + ", ms");
    }
    for (const candidate& each : result.candidates) {
        table_row& row =
            rows.emplace_back(table_row{each.name(), rounded(each.capacity), with_range(safe_load(each))});
        for (const criterion& by : criteria) {
            row.push_back(with_range(each.over_repeats(by.figure)));
        }
    }
    return rows;
}

}  // namespace sluice::bench
