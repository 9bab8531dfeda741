#include <array>
#include <atomic>
#include <future>
#include <limits>

#include <sluice/async/timeout.hpp>
#include <sluice/async/when_all.hpp>
#include <sluice/executor/backend_contract.hpp>

#include "contract/trial.hpp"

namespace sluice {

namespace {

using detail::trial;
using detail::trial_subject;

/// One that runs jobs on the submitting thread has no workers to hold and no queue.
bool has_workers(const trial& run) {
    return run.engine().concurrency() != std::numeric_limits<std::size_t>::max();
}

task<> then(async::unique_function<void()> action) {
    action();
    co_return;
}

/// Each held job begins before the next is submitted, so that a backend can see which workers are busy.
std::vector<task<>> hold_every_worker(trial& run) {
    std::vector<task<>> steps;
    for (std::size_t count = 1; count <= run.engine().concurrency(); ++count) {
        steps.push_back(run.held_job());
        steps.push_back(then([&run, count] { run.wait_for_held(count); }));
    }
    return steps;
}

void release_and_complete(trial& run, std::vector<task<>> steps) {
    steps.push_back(then([&run] { run.release(); }));
    run.complete(when_all(std::move(steps)));
}

bool runs_every_job(const trial_subject& subject) {
    constexpr std::size_t jobs_each = 200;
    trial run{subject, 3};
    std::atomic<std::size_t> ran = 0;
    std::array<std::future<void>, 4> submitters;
    for (auto& submitter : submitters) {
        submitter = std::async(std::launch::async, [&] {
            std::vector<task<>> jobs;
            jobs.reserve(jobs_each);
            for (std::size_t index = 0; index < jobs_each; ++index) {
                jobs.push_back(run.job([&ran] { ++ran; }, static_cast<priority>(index % priority_count)));
            }
            run.complete(when_all(std::move(jobs)));
        });
    }
    for (auto& submitter : submitters) {
        submitter.get();
    }
    return ran == submitters.size() * jobs_each;
}

bool runs_jobs_side_by_side(const trial_subject& subject) {
    trial run{subject, 3};
    if (has_workers(run)) {
        release_and_complete(run, hold_every_worker(run));
    }
    return run.engine().concurrency() > 0;
}

bool queues_without_blocking(const trial_subject& subject) {
    constexpr int queued = 1000;
    trial run{subject, 1};
    if (!has_workers(run)) {
        return true;
    }
    std::atomic<int> ran = 0;
    std::vector<task<>> steps = hold_every_worker(run);
    for (int count = 0; count < queued; ++count) {
        steps.push_back(run.job([&ran] { ++ran; }));
    }
    release_and_complete(run, std::move(steps));
    return ran == queued;
}

bool keeps_priorities(const trial_subject& subject) {
    trial run{subject, 1};
    if (!run.engine().has_priorities() || run.engine().concurrency() != 1) {
        return true;
    }
    std::vector<std::size_t> order;
    std::mutex order_mutex;
    std::vector<task<>> steps = hold_every_worker(run);
    for (std::size_t level = 0; level < priority_count; ++level) {
        const auto note = [&, level] {
            const std::scoped_lock lock{order_mutex};
            order.push_back(level);
        };
        steps.push_back(run.job(note, static_cast<priority>(level)));
    }
    release_and_complete(run, std::move(steps));
    const bool has_grown = run.engine().concurrency() > 1;
    return has_grown || (order.front() == priority_count - 1 && order.back() == 0);
}

struct rule {
    bool (*holds)(const trial_subject&);
    const char* text;
};

constexpr std::array rules{
    rule{runs_every_job, "every ticket is called, also when several threads submit at once"},
    rule{runs_jobs_side_by_side, "as many jobs run at once as concurrency() says"},
    rule{queues_without_blocking, "submit() returns, and keeps the ticket, while every worker is busy"},
    rule{keeps_priorities, "with has_priorities(), a higher level overtakes a lower one"},
};

}  // namespace

std::vector<std::string> check_backend(const backend_registry& registry, const std::string& name,
                                       const options& settings, std::chrono::milliseconds patience) {
    const trial_subject subject{&registry, name, settings, patience};
    std::vector<std::string> broken;
    for (const rule& each : rules) {
        try {
            if (!each.holds(subject)) {
                broken.emplace_back(each.text);
            }
        } catch (...) {
            broken.push_back(each.text + (": " + async::detail::describe(std::current_exception())));
        }
    }
    return broken;
}

}  // namespace sluice
