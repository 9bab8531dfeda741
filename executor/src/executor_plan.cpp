// Reads the `[executors]` settings into a plan, which `executor_set::apply` carries out.

#include "executor_plan.hpp"

#include <tuple>

#include <fmt/format.h>

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "backends/built_in.hpp"
#include "backends/spare_workers.hpp"
#include "executor_state.hpp"

namespace sluice::detail {

namespace {

void prepare_worker(std::string_view executor, std::size_t index, int nice) {
    threadpool::this_thread::set_name(fmt::format("{:.10}-{}", executor, index));
    if (nice == 0) {
        return;
    }
    if (const std::error_code error = threadpool::this_thread::set_nice(nice)) {
        throw std::system_error{error, fmt::format("cannot apply executors.{}.nice = {}", executor, nice)};
    }
    if (nice > 0) {  // It only saves context switches, so a sandbox may refuse it.
        std::ignore = threadpool::this_thread::wake_without_preempting();
    }
}

template <class Action>
std::exception_ptr failure_of(Action action) noexcept {
    try {
        action();
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }
}

auto worker_start(const std::string& name, int nice, const std::shared_ptr<const worker_states>& states,
                  const std::shared_ptr<warm_up>& readiness) {
    return [name, nice, states, readiness](std::size_t index) {
        const std::exception_ptr unprepared = failure_of([&] { prepare_worker(name, index, nice); });
        worker_processes* const processes = worker_processes::of_this_thread = readiness->processes;
        const std::exception_ptr stateless =
            failure_of([&] { processes ? processes->add_thread() : states->make_for_this_thread(); });
        readiness->arrive(stateless);
        if (unprepared || stateless) {
            std::rethrow_exception(stateless ? stateless : unprepared);
        }
    };
}

queue_policy read_policy(const options& settings) {
    const queue_policy usual;
    return {
        .limits = {.max_queue = settings.get("max_queue", usual.limits.max_queue, 0, std::size_t{1} << 30U),
                   .max_queue_bytes = settings.get("max_queue_bytes", usual.limits.max_queue_bytes),
                   .timeout = settings.get("deadline_ms", std::chrono::milliseconds{0})},
        .min_share_percent = settings.get("min_share_percent", usual.min_share_percent, 0, 20),
        .is_paced = settings.get("pace", usual.is_paced)};
}

/// A number that the user has chosen is a bound, as is a pool of their own.
bool may_add_spare_workers(const options& settings, const backend_traits& traits) {
    return traits.starts_workers && !settings.contains("threads") && !settings.contains("max_threads");
}

}  // namespace

std::set<std::string> require_executor(const options& section, const std::string& name,
                                       std::string_view user) {
    const std::vector<std::string> written = section.sections();
    std::set<std::string> names{written.begin(), written.end()};
    names.emplace("default");
    if (name != "main" && !names.contains(name)) {
        section.reject(name, fmt::format("{0} uses the executor '{1}', which is not configured; add "
                                         "[executors.{1}] or use one of: {2}",
                                         user, name, fmt::join(names, ", ")));
    }
    return names;
}

executor_set::plan executor_set::read(const options& section, process_role role) const {
    std::set<std::string> names = require_executor(section, "default", {});
    for (const std::scoped_lock lock{mutex_}; const auto& [name, each] : entries_) {
        if (!user_of(each).empty()) {
            require_executor(section, name, user_of(each));
            names.insert(name);
        }
    }
    plan result;
    for (const std::string& name : names) {
        add_part(result, name, section.section(name), role);
    }
    for (const auto& part : result.parts) {
        const std::string& fallback = part->fallback;
        if (part->backend->remote && !fallback.empty() &&
            (!names.contains(fallback) || result.remote.contains(fallback))) {
            section.section(part->name)
                .reject("fallback", fmt::format("add [executors.{}] with a local backend", fallback));
        }
    }
    return result;
}

void executor_set::add_part(plan& to, const std::string& name, const options& section,
                            process_role role) const {
    const options settings = as_own(section);
    const executor* const known = look_up(name);
    const bool expects_affinity = known && state_of(*known).expects_affinity;
    const char* const usual = expects_affinity && !settings.contains("max_threads") ? "sharded" : "priority";
    const std::string chosen = settings.choose("backend", name == "main" ? "poll" : usual, backends_.names());
    const std::size_t threads = settings.get("threads", threadpool::available_parallelism(), 1, max_threads);
    const int nice = settings.get("nice", threadpool::detail::nice_below_io_threads(), -20, 19);
    plan::part& part = *to.parts.emplace_back(std::make_shared<plan::part>());
    part.name = name;
    part.backend = std::make_unique<installed_backend>(installed_backend{chosen});
    part.readiness = std::make_shared<warm_up>();
    installed_backend& made = *part.backend;
    const std::shared_ptr<const worker_states> states = states_of(name);
    const backend_setup setup{name, threads, section, log_, worker_start(name, nice, states, part.readiness)};

    made.local = backends_.make(chosen, setup);
    made.traits = made.local->traits();
    made.remote = made.local->make_remote(setup, *metrics_);
    if (!made.has_priorities()) {
        to.without_priorities.insert(name);
    }
    if (expects_affinity && !made.traits.uses_affinity && threads > 1 && !made.traits.is_run_by_application) {
        to.without_affinity.insert(name);
    }
    if (made.remote) {
        part.fallback = made.remote->fallback();
        to.remote[name] = role == process_role::remote_worker ? made.remote->make_source() : nullptr;
        role == process_role::server ? made.local.reset() : made.remote.reset();
    }
    if (made.traits.uses_processes) {
        to.isolated.insert(name);
        auto processes =
            make_processes_({name, threads, settings, [name, nice] { prepare_worker(name, 0, nice); },
                             process_pacing{pacer_}});
        made.isolates_jobs = made.local && role != process_role::child;
        made.processes = made.isolates_jobs ? std::move(processes) : nullptr;
    }
    if (role == process_role::child && !made.traits.is_run_by_application) {
        made.local = backends_.make("inline", setup);
        made.traits = made.local->traits();
    }
    if (made.local && may_add_spare_workers(settings, made.traits)) {
        made.local = with_spare_workers(std::move(made.local), setup);
        made.has_spare_workers = true;
    }
    part.eager_workers = made.local && made.traits.starts_workers && !states->is_empty() ? threads : 0;
    part.backend_settings = store_of(settings).effective(settings.name());
    part.policy = read_policy(settings);
    part.state_version = settings.get("state_version", "");
}

}  // namespace sluice::detail
