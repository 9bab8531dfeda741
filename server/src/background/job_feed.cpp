#include "background/job_feed.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/executor/executor.hpp>
#include <sluice/server/background.hpp>

#include "background/held_job.hpp"

namespace sluice::detail::jobs {

namespace {

/// How long an executor that has refused a job is offered no other.
constexpr std::chrono::milliseconds refusal_pause{200};

/// Steps cannot be known in advance, but most go to `default`.
bool serves_requests(const executor& workers, const router& routes) {
    return workers.name() == "default" || std::ranges::any_of(routes.all(), [&](const route& each) {
               return each.executor == &workers &&
                      (!each.handler.background || each.handler.background->options.on_request);
           });
}

}  // namespace

job_feed::job_feed(store_thread& store, const job_settings& settings, const service& served, job_files* files,
                   const std::vector<const route*>& routes)
    : store_{&store},
      files_{files},
      settings_{&settings},
      served_{&served},
      queued_gauge_{&served.metrics.gauge("sluice_background_jobs_queued", "Jobs that wait in the store.")},
      delayed_gauge_{
          &served.metrics.gauge("sluice_background_jobs_delayed", "Queued jobs whose time has not come.")},
      running_gauge_{&served.metrics.gauge("sluice_background_jobs_running", "Jobs that this process runs.")},
      stored_gauge_{
          &served.metrics.gauge("sluice_background_jobs_stored", "Jobs in the store, in any state.")},
      bytes_gauge_{
          &served.metrics.gauge("sluice_background_stored_bytes", "Requests and responses in the store.")} {
    for (const auto& [setting, limit] : {std::pair{"max_queue", settings.max_queue},
                                         {"max_stored", settings.max_stored},
                                         {"max_bytes", settings.max_bytes}}) {
        served.metrics
            .gauge("sluice_background_store_limit", "What the store may hold.", {{"setting", setting}})
            .set(static_cast<double>(limit));
    }
    for (const route* each : routes) {
        auto place = std::ranges::find(feeds_, each->executor, &executor_feed::workers);
        if (place == feeds_.end()) {
            place = feeds_.insert(place, {each->executor, serves_requests(*each->executor, served.routes)});
        }
        place->routes.push_back(each->name());
        options_[each->name()] = &each->handler.background->options;
        if (!place->is_shared_with_requests) {
            dedicate_to_background_jobs(*place->workers);
        }
    }
}

void job_feed::start(async::unique_function<void(std::shared_ptr<leased_job>)> on_job,
                     async::unique_function<void()> on_ready) {
    store_->post([this, on_job = std::move(on_job)]() mutable { on_job_ = std::move(on_job); });
    on_ready();
}

void job_feed::drain(async::unique_function<void()> on_done) {
    store_->post([this, on_done = std::move(on_done)]() mutable {
        on_job_ = {};
        on_drained_ = std::move(on_done);
    });
}

bool job_feed::take_turn(bool is_tick) {
    store_ends();
    if (is_tick) {
        report_and_tidy();
    }
    for (executor_feed& place : feeds_) {
        take_for(place);
    }
    running_gauge_->set(static_cast<double>(running_.size()));
    const auto is_idle = [](const executor_feed& place) { return place.held == 0; };
    if (on_drained_ && std::ranges::all_of(feeds_, is_idle)) {
        std::exchange(on_drained_, {})();
    }
    const auto is_paused = [this](const executor_feed& place) { return store_->now() < place.paused_until; };
    return !running_.empty() || settings_->redis || std::ranges::any_of(feeds_, is_paused);
}

/// A running job cannot be interrupted. So unless jobs have spare workers, they must leave requests some.
std::size_t job_feed::share_of(const executor_feed& place) const {
    const double share = place.is_shared_with_requests ? settings_->share : 1;
    const auto workers = static_cast<double>(regular_worker_count(*place.workers));
    return std::max<std::size_t>(1, static_cast<std::size_t>(share * workers));
}

void job_feed::on_end(std::list<running_job>::iterator job, attempt_end outcome) {
    if (outcome.next == state::queued && !outcome.retry_after && !job->stop.stop_requested()) {
        job->place->paused_until = store_->now() + refusal_pause;
    }
    if (!job->stop.stop_requested()) {
        unstored_.push_back({std::move(outcome), std::move(job->route)});
    }
    running_.erase(job);
}

/// What cannot be stored stays in memory, and no job starts until it has been.
void job_feed::store_ends() {
    const auto store_all = [this](job_store& store) {
        for (const ended_job& each : unstored_) {
            store.end(each.outcome);
        }
    };
    if (unstored_.empty() || !store_->transact(store_all)) {
        return;
    }
    for (const auto& [outcome, route] : std::exchange(unstored_, {})) {
        if (outcome.next != state::queued) {
            has_stored_ends_ = true;
            served_->metrics
                .counter(
                    "sluice_background_jobs_finished_total", "Jobs that this process has run to their end.",
                    {{"route", route}, {"state", outcome.next == state::failed ? "failed" : "succeeded"}})
                .add();
        }
    }
}

void job_feed::report_and_tidy() {
    std::vector<progress_report> held;
    held.reserve(running_.size() + unstored_.size());
    for (const running_job& each : running_) {
        held.push_back({each.which, each.signals->progress.load(std::memory_order_relaxed)});
    }
    for (const ended_job& each : unstored_) {
        held.push_back({each.outcome.which, 1});
    }
    // Apart, because removing old jobs is what frees a full disk.
    store_->transact([this](job_store& store) {
        const store_totals totals = store.tidy();
        queued_gauge_->set(static_cast<double>(totals.queued));
        delayed_gauge_->set(static_cast<double>(totals.delayed));
        stored_gauge_->set(static_cast<double>(totals.stored));
        bytes_gauge_->set(static_cast<double>(totals.bytes));
        if (settings_->is_in_memory()) {
            const std::int64_t size = totals.bytes + totals.stored * job_settings::bytes_for_a_row;
            store_share_.resize(static_cast<std::uint64_t>(size), memory_use::jobs, served_->memory);
        }
    });
    store_->transact([&](job_store& store) {
        const std::vector<attempt> unwanted = store.report(held);
        for (running_job& each : running_) {
            if (std::ranges::count(unwanted, each.which) > 0) {
                each.stop.request_stop();
            }
        }
    });
}

void job_feed::take_for(executor_feed& place) {
    if (!on_job_ || !unstored_.empty() || store_->now() < place.paused_until) {
        return;
    }
    std::vector<taken_job> taken;
    const bool worked = store_->transact([&](job_store& store) {
        // A job is in memory while it runs, so large ones run fewer at a time.
        std::uint64_t bytes = served_->memory.used(memory_use::jobs);
        while (place.held + taken.size() < share_of(place) &&
               (place.held + taken.size() == 0 || bytes < served_->memory.size() / 8 * 3)) {
            std::optional<taken_job> job = store.take(place.routes);
            if (!job) {
                break;
            }
            bytes += 2 * job->work.request.size();
            // Routes take turns.
            if (std::erase(place.routes, job->work.route) > 0) {
                place.routes.push_back(job->work.route);
            }
            taken.push_back(std::move(*job));
        }
    });
    if (!worked) {
        place.paused_until = store_->now() + refusal_pause;
        return;
    }
    for (taken_job& job : taken) {
        hand_over(place, std::move(job));
    }
}

void job_feed::hand_over(executor_feed& place, taken_job job) {
    if (place.is_shared_with_requests && settings_->share < 1 && worker_count(*place.workers) == 1 &&
        !has_spare_workers(*place.workers) && !std::exchange(place.has_warned, true)) {
        served_->log.warn(
            fmt::format("executor '{0}' has one worker, so its requests wait while a background job runs. "
                        "Raise or remove "
                        "executors.{0}.threads, or give {1} an executor of its own",
                        place.workers->name(), job.work.route));
    }
    ++place.held;
    const auto running = running_.insert(running_.end(), {job.which, &place, job.work.route});
    const held_job::route_context context{settings_, served_, options_.at(job.work.route), files_};
    const auto held = std::make_shared<held_job>(
        context, std::move(job),
        [this, running](attempt_end outcome) {
            store_->post([this, running, outcome = std::move(outcome)]() mutable {
                on_end(running, std::move(outcome));
            });
        },
        [this, &place] { store_->post([&place] { --place.held; }); });
    held->unwanted = running->stop.get_token();
    held->signals = running->signals;
    on_job_(held);
}

}  // namespace sluice::detail::jobs
