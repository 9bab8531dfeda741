#include "compare/verdict.hpp"

#include <algorithm>

#include <doctest/doctest.h>

#include "compare/report.hpp"

namespace sluice::bench {
namespace {

struct outcome {
    double goodput;
    double p99;
    double light_p99 = 1;
    std::uint64_t failed = 0;
};

candidate with_repeats(std::string backend, std::size_t threads, std::initializer_list<outcome> repeats) {
    candidate made{.backend = std::move(backend), .threads = threads};
    for (const outcome& each : repeats) {
        const trial got{.heavy = {.requests = 100,
                                  .failed = each.failed,
                                  .offered_rate = 73,
                                  .achieved_rate = each.goodput,
                                  .goodput = each.goodput + 50,
                                  .latency_ms = percentiles{.p99 = each.p99}},
                        .light = {.requests = 100, .latency_ms = percentiles{.p99 = each.light_p99}}};
        made.sweeps.emplace_back(load_shares.size(), got);
    }
    return made;
}

comparison judged(std::vector<candidate> candidates) {
    comparison result{.loads = {load_shares.begin(), load_shares.end()}, .candidates = std::move(candidates)};
    give_verdict(result);
    return result;
}

TEST_CASE("harm to light routes decides first, then goodput, then latency") {
    const comparison result =
        judged({with_repeats("inline", 1, {{200, 5, 90}, {200, 5, 80}}),
                with_repeats("few", 1, {{50, 5}, {51, 5}}), with_repeats("slow", 2, {{100, 40}, {103, 45}}),
                with_repeats("refusing", 2, {{100, 5, 1, 2}, {101, 5, 1, 2}}),
                with_repeats("best", 2, {{99, 20}, {101, 22}})});
    CHECK(result.advice.toml == "[executors.default]\nbackend = \"best\"\nthreads = 2\n");
    CHECK(result.advice.ties.empty());
    CHECK(result.advice.reasons.size() == 4);
}

TEST_CASE("differences within the noise are called so, and the fewest threads win") {
    const comparison result = judged({with_repeats("noisy", 4, {{90, 10}, {150, 30}}),
                                      with_repeats("barely ahead", 4, {{103, 20}, {104, 20}}),
                                      with_repeats("lean", 2, {{100, 21}, {101, 21}})});
    CHECK(result.advice.choice == 2);
    CHECK(result.advice.ties == std::vector<std::size_t>{0, 1});
    CHECK(to_text(result).find("within the noise") != std::string::npos);
}

TEST_CASE("among ties, a higher safe load comes before fewer threads") {
    candidate roomy = with_repeats("roomy", 4, {{100, 20}, {100, 20}});
    roomy.capacity = 100;
    CHECK(judged({with_repeats("lean", 1, {{100, 20}, {100, 20}}), roomy}).advice.choice == 1);
}

TEST_CASE("a reason names the candidate that did the ruling out, with that one's figure") {
    const comparison result = judged({with_repeats("lean", 1, {{90, 20}, {150, 20}}),
                                      with_repeats("strong", 2, {{140, 20}, {142, 20}}),
                                      with_repeats("weak", 1, {{100, 20}, {102, 20}})});
    CHECK(result.advice.choice == 0);
    CHECK(result.advice.reasons.at(1) ==
          "By peak goodput, strong, 2 threads (141/s) beats weak, 1 thread (101/s).");
}

TEST_CASE("a tie is called one, and keeps the present backend and settings") {
    comparison result =
        judged({with_repeats("host", 1, {{100, 20}}), with_repeats("priority", 1, {{100, 20}}),
                with_repeats("priority", 1, {{100, 20}})});
    CHECK(result.advice.reasons.back().starts_with("It ties with priority"));
    CHECK(result.advice.reasons.back().ends_with("because it was listed first."));

    result.present_backend = "priority";
    result.candidates[1].changed_settings = 1;
    result.candidates[2].settings = {"executors.default.deadline_ms=50", "model.kind=a.b"};
    give_verdict(result);
    CHECK(result.advice.reasons.back().ends_with(
        "keeps the present backend, and then changes the fewest settings."));
    CHECK(result.advice.toml ==
          "[executors.default]\nbackend = \"priority\"\nthreads = 1\ndeadline_ms = 50\n\n[model]\nkind = "
          "\"a.b\"\n");
}

TEST_CASE("a comparison without the present backend says so") {
    comparison result = judged({with_repeats("host", 1, {{100, 20}})});
    result.present_backend = "custom";
    give_verdict(result);
    CHECK(std::ranges::any_of(result.warnings, [](const std::string& each) {
        return each.starts_with("The program's present backend, custom, was not tried");
    }));
}

TEST_CASE("a service does not lose its priorities, however quick the backend") {
    comparison result =
        judged({with_repeats("host", 1, {{200, 20}}), with_repeats("priority", 1, {{100, 20}})});
    result.candidates[0].ignores_priorities = true;
    result.honours_priorities_now = true;
    give_verdict(result);
    CHECK(result.advice.choice == 1);
}

TEST_CASE("the safe load is the rate that was sent") {
    candidate only = with_repeats("only", 1, {{100, 20}});
    only.capacity = 100;
    CHECK(judged({only}).advice.reasons.front().starts_with("It takes 73 heavy"));
}

TEST_CASE("the report keeps the user's text as text, and leaves headers out") {
    comparison result = judged({with_repeats("<script>", 1, {{1, 1}})});
    result.command = {"<script>"};
    result.settings = "<script>";
    const std::string html =
        to_html(result, {.routes = {{.name = "<script>", .path = "/<script>", .headers = {"Key: secret"}}}});
    CHECK(html.find("&#60;script&#62;") != std::string::npos);
    CHECK(html.find("<script") == std::string::npos);
    CHECK(html.find("secret") == std::string::npos);
    CHECK(html.find("nan") == std::string::npos);
}

}  // namespace
}  // namespace sluice::bench
