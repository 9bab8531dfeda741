#include "background/background_jobs.hpp"

#include <algorithm>
#include <deque>
#include <future>

#include <fmt/format.h>

#include <sluice/executor/executor.hpp>

#include "background/direct_submission.hpp"
#include "background/end_hooks.hpp"
#include "background/job_feed.hpp"
#include "background/job_resource.hpp"
#include "background/stores.hpp"
#include "dispatch/remote/job_runner.hpp"
#include "http/credentials.hpp"

namespace sluice::detail {

namespace {

/// Objects to what would work in a request, but not in a job.
void check_can_be_stored(const route& target) {
    const auto refuse = [&](std::string_view why) {
        throw config_error{fmt::format("{} cannot be a background job: {}", target.name(), why)};
    };
    if (target.options.executor.value_or("").empty()) {
        refuse("it needs an executor. Give it .executor = \"default\"");
    }
    if (!target.needs.local_only_reason.empty()) {
        refuse("its request and response are stored as for a worker process, and " +
               target.needs.local_only_reason);
    }
    const background_options& options = target.handler.background->options;
    if (options.max_attempts.value_or(1) < 1 || (options.retry_pause && options.retry_pause->count() < 0)) {
        refuse("its .max_attempts must be at least 1, and its .retry_pause cannot be negative");
    }
    if (options.max_attempts > 1 && std::ranges::none_of(target.methods, [&](const std::string& each) {
            return target.is_idempotent(each);
        })) {
        refuse("it has .max_attempts, but only an idempotent job is tried again. Give it .idempotent = true");
    }
    for (const route_description::parameter& each : target.description.parameters) {
        if (each.place == "cookie" || (each.place == "header" && is_credential(each.name))) {
            refuse(
                fmt::format("its handler takes the {} '{}', which may be a credential, and so is not stored. "
                            "Check it in middleware, and attach what the handler needs",
                            each.place, each.name));
        }
    }
}

void warn_of_larger_max_body(const route& target, const async::logger& log) {
    if (!target.has_job_files && target.options.max_body > target.max_job_bytes) {
        log.warn(
            fmt::format("{} has a max_body of {} bytes, but a job's body can have only {}, so a longer one "
                        "gets 413. Set jobs.folder, or lower max_body",
                        target.name(), target.options.max_body.value_or(0), target.max_job_bytes));
    }
}

std::string name_of_store(const jobs::job_settings& settings) {
    if (settings.redis) {
        return fmt::format("Redis at {}:{}", settings.redis->server.host, settings.redis->server.port);
    }
    return settings.file.empty() ? "memory" : fmt::format("the file '{}'", settings.file);
}

}  // namespace

struct background_jobs::parts {
    parts(const options& section, const async::logger& log)
        : settings{section},
          files{settings.has_files() ? std::make_unique<jobs::job_files>(settings, log) : nullptr} {}

    jobs::job_settings settings;
    std::unique_ptr<jobs::job_files> files;
    async::time_point next_sweep;
    std::vector<const route*> routes;
    std::deque<jobs::job_resource> resources;
    std::unique_ptr<jobs::store_thread> store;
    std::shared_ptr<jobs::job_feed> feed;
    std::unique_ptr<job_runner> runner;
    std::unique_ptr<jobs::end_hooks> hooks;  // Null if no route has one.
    std::atomic<bool> has_accepted{false};
    std::atomic<bool> is_draining{false};
    std::atomic<bool> is_open{false};
    /// Each call of `submit` has a pass, as it needs the store's thread until it returns.
    std::promise<void> submitted{};
    work_gate submitting{[this] { submitted.set_value(); }};
};

background_jobs::background_jobs(service& served, async::manual_clock* clock)
    : served_{&served}, clock_{clock} {}

background_jobs::~background_jobs() {
    background_jobs::stop();
}

void background_jobs::configure(const options& all) {
    std::vector<route*> fresh;
    for (route& each : served_->routes.all()) {
        if (each.handler.background && !each.submit_job) {
            check_can_be_stored(each);
            fresh.push_back(&each);
        }
    }
    if (!fresh.empty() && !parts_) {
        parts_ = std::make_unique<parts>(all.section("jobs"), served_->log);
    }
    for (route* each : fresh) {
        const std::string& path = each->handler.background->options.path;
        auto resource = std::ranges::find_if(parts_->resources, [&](const jobs::job_resource& known) {
            return known.is_for(*each->scope, path);
        });
        try {
            (resource != parts_->resources.end()
                 ? *resource
                 : parts_->resources.emplace_back(served_->routes, *each->scope, path, parts_->settings,
                                                  parts_->store, parts_->files.get(), served_->metrics))
                .take_over(*each);
        } catch (const config_error& mistake) {
            throw config_error{
                fmt::format("the jobs of {} cannot be served at '{}', so give background() another "
                            ".path: {}",
                            each->name(), path, mistake.what())};
        }
        parts_->routes.push_back(each);
    }
    for (const job_request& each : schedules_.jobs()) {
        if (!jobs::route_of_job(*served_, each)) {
            throw config_error{fmt::format("a schedule submits {} {}, which matches no background route",
                                           each.method, each.target)};
        }
    }
}

app_part::change background_jobs::read(const options& all) {
    if (parts_) {
        const jobs::job_settings unused{all.section("jobs")};
    }
    return {};
}

void background_jobs::open(bool is_worker, const std::set<std::string>& remote) {
    if (!parts_ || parts_->store || (is_worker && !parts_->settings.redis)) {
        return;
    }
    parts_->settings.fit_into(served_->memory.size());
    jobs::store_setup setup{parts_->settings, {}, clock_, served_->log};
    std::vector<const route*> run_here;
    for (const route* each : parts_->routes) {
        warn_of_larger_max_body(*each, served_->log);
        setup.routes.push_back(each->name());
        setup.reports_ends = setup.reports_ends || each->handler.background->options.on_end;
        // A worker process cannot reach another store, so the front then takes the job and sends it on.
        const bool is_for_workers = parts_->settings.redis && remote.contains(each->executor->name());
        if (is_for_workers == is_worker) {
            run_here.push_back(each);
        }
    }
    const bool has_hooks = setup.reports_ends;
    const std::string name = name_of_store(parts_->settings);
    try {
        parts_->store =
            std::make_unique<jobs::store_thread>(jobs::open_store(std::move(setup)), name, served_->metrics,
                                                 async::io_context_options{served_->log, clock_});
    } catch (const jobs::store_error& failure) {
        throw std::runtime_error{fmt::format("jobs.store: {} cannot be used: {}", name, failure.what())};
    }
    parts_->feed = std::make_shared<jobs::job_feed>(*parts_->store, parts_->settings, *served_,
                                                    parts_->files.get(), run_here);
    parts_->runner = std::make_unique<job_runner>(*served_, job_sources{{"", parts_->feed}}, clock_, [] {});
    if (has_hooks) {
        parts_->hooks =
            std::make_unique<jobs::end_hooks>(*parts_->store, parts_->settings, parts_->routes, served_->log);
    }
    parts_->store->start([this](bool is_tick) { return on_store_turn(is_tick); });
    parts_->is_open = true;
}

bool background_jobs::on_store_turn(bool is_tick) {
    jobs::store_thread& store = *parts_->store;
    bool is_busy = parts_->feed->take_turn(is_tick);
    if (parts_->hooks && parts_->has_accepted) {
        is_busy = parts_->hooks->take_turn(parts_->feed->take_stored_ends() || is_tick) || is_busy;
    }
    if (is_tick && parts_->has_accepted && !parts_->is_draining) {
        const auto submit_run = [this](const job_request& job, const jobs::scheduled_run& run) {
            std::ignore = submit(job, run);
        };
        schedules_.submit_due(store, submit_run, served_->log);
    }
    if (const async::time_point began = store.now();
        is_tick && parts_->files && began >= parts_->next_sweep) {
        store.transact([this](jobs::job_store& jobs) { parts_->files->sweep(jobs, served_->disk); });
        parts_->next_sweep = began + 100 * (store.now() - began);
    }
    return is_busy;
}

void background_jobs::start() {
    if (parts_ && parts_->is_open && !parts_->has_accepted.exchange(true)) {
        parts_->runner->start();
    }
}

void background_jobs::drain(const work_pass& pass) {
    if (!parts_ || !parts_->is_open) {
        return;
    }
    parts_->is_draining = true;
    parts_->store->end_watches();
    parts_->runner->drain(pass);
}

void background_jobs::abort() {
    if (parts_ && parts_->is_open) {
        parts_->runner->abort();
    }
}

void background_jobs::stop() noexcept {
    schedules_.close();
    if (parts_ && parts_->hooks) {
        parts_->hooks->close();
    }
    if (parts_ && parts_->is_open.exchange(false)) {
        parts_->runner->stop();
        parts_->store->end_watches();
        parts_->submitting.close();
        parts_->submitted.get_future().wait();
        parts_->store->stop();
    }
}

void background_jobs::close() noexcept {
    const auto drained = std::make_shared<std::promise<void>>();
    drain(work_gate{[drained] { drained->set_value(); }}.enter());
    abort();
    drained->get_future().wait();
    stop();
}

work_pass background_jobs::enter() const {
    work_pass pass = parts_ ? parts_->submitting.enter() : nullptr;
    if (!pass || !parts_->is_open) {
        throw std::logic_error{
            "jobs can be submitted and managed only while an app with a background route is running. In a "
            "worker "
            "process, jobs.store must be Redis"};
    }
    return pass;
}

std::string background_jobs::submit(const job_request& asked, const jobs::scheduled_run& run) const {
    const work_pass pass = enter();
    return jobs::submit_directly(*served_, asked, run);
}

job_page background_jobs::execute(const jobs::job_command& order) const {
    const work_pass pass = enter();
    try {
        return jobs::wait_for_result(jobs::execute(*parts_->store, order));
    } catch (const jobs::store_error&) {
        throw problem{status::service_unavailable, "the store of background jobs cannot be used now"};
    }
}

}  // namespace sluice::detail
