#include "runtime/readiness_checks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/async/io_context.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/server/problem.hpp>
#include <sluice/settings/options.hpp>

namespace sluice::detail {

namespace {

/// Kubernetes gives a probe one second by default.
constexpr std::chrono::milliseconds longest_wait_for_checks{500};
/// Until then, a check's last result stands.
constexpr std::chrono::seconds longest_check{5};

}  // namespace

void readiness_checks::drain(const work_pass& pass) {
    for (const std::scoped_lock lock{mutex_}; check & each : checks_) {
        each.draining = each.running_since ? pass : nullptr;
    }
}

void readiness_checks::add(std::string name, async::unique_function<bool()> passes) {
    if (name.empty() || std::ranges::count(checks_, name, &check::name) > 0) {
        throw config_error{
            fmt::format("ready_when: each check needs a name of its own, which {:?} is not", name)};
    }
    check& added = checks_.emplace_back();
    added.name = std::move(name);
    added.passes = std::move(passes);
}

task<response> readiness_checks::answer(std::string headline) {
    const async::io_context& loop = async::io_context::current();
    try {
        subscription<bool> ends = ends_.subscribe();
        task<> waiting =
            with_timeout(wait_for_all(start_all(loop.now()), std::move(ends)), longest_wait_for_checks);
        co_await std::move(waiting);
    } catch (const timed_out&) {  // NOLINT(bugprone-empty-catch): the report tells
    }
    co_return report(std::move(headline), loop.now());
}

std::vector<std::uint64_t> readiness_checks::start_all(async::time_point now) {
    std::vector<std::uint64_t> runs;
    const std::scoped_lock lock{mutex_};
    for (check& each : checks_) {
        runs.push_back(each.runs);
        if (!each.running_since) {
            each.thread.post([this, &each] { run(each); });
            each.running_since = now;
        }
    }
    return runs;
}

void readiness_checks::run(check& chosen) noexcept {
    bool has_passed = false;
    try {
        has_passed = chosen.passes();
    } catch (...) {
        if (const std::string why = async::detail::describe(std::current_exception());
            std::exchange(chosen.last_exception, why) != why || chosen.has_passed) {
            log_.warn(fmt::format("the readiness check {:?} threw: {}", chosen.name, why));
        }
    }
    work_pass draining;
    {
        const std::scoped_lock lock{mutex_};
        draining.swap(chosen.draining);
        chosen.has_passed = has_passed;
        chosen.running_since.reset();
        ++chosen.runs;
    }
    ends_.publish(has_passed);
}

bool readiness_checks::have_all_run(const std::vector<std::uint64_t>& before) {
    const std::scoped_lock lock{mutex_};
    return std::ranges::equal(checks_, before, std::ranges::greater{}, &check::runs);
}

task<> readiness_checks::wait_for_all(std::vector<std::uint64_t> before, subscription<bool> ends) {
    while (!ends.lagged() && !have_all_run(before)) {
        co_await ends.next();
    }
}

response readiness_checks::report(std::string text, async::time_point now) {
    std::vector<std::string> failures;
    for (const std::scoped_lock lock{mutex_}; const check& each : checks_) {
        if (each.runs == 0 || now - each.running_since.value_or(now) >= longest_check) {
            failures.push_back(fmt::format("the check '{}' has not answered", each.name));
        } else if (!each.has_passed) {
            failures.push_back(fmt::format("the check '{}' has failed", each.name));
        }
        text += fmt::format("\n{}: ok", each.name);
    }
    if (failures.empty()) {
        return text;
    }
    return problem{status::service_unavailable, fmt::to_string(fmt::join(failures, ", and "))};
}

}  // namespace sluice::detail
