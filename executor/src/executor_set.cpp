#include <algorithm>
#include <tuple>

#include <sluice/executor/detail/executor_set.hpp>

#include "backends/built_in.hpp"
#include "executor_plan.hpp"
#include "executor_state.hpp"

namespace sluice::detail {

std::size_t regular_worker_count(const executor& target) noexcept {
    const std::size_t beside_spare = state_of(target).workers_beside_spare;
    return beside_spare > 0 ? beside_spare : worker_count(target);
}

bool has_spare_workers(const executor& target) noexcept {
    return state_of(target).workers_beside_spare > 0;
}

bool has_worker_state(const executor& target) {
    return !state_of(target).states->is_empty();
}

void dedicate_to_background_jobs(executor& target) noexcept {
    state_of(target).queue->serves_requests = false;
}

void expect_affinity(executor& target) noexcept {
    state_of(target).expects_affinity = true;
}

executor_set::executor_set(async::logger log, metrics& registry, async::scheduler& main,
                           async::unique_function<void()> on_backend_idle,
                           worker_processes::factory make_processes)
    : log_{std::move(log)},
      metrics_{&registry},
      on_backend_idle_{std::move(on_backend_idle)},
      make_processes_{std::move(make_processes)},
      deadlocks_{std::make_unique<deadlock_detector>()},
      pacer_{std::make_shared<cpu_pacer>(log_)} {
    registry.watch("sluice_cpu_throttled_seconds_total",
                   "How long the kernel has stopped the container for its CPU limit.", {}, [pacer = pacer_] {
                       return std::chrono::duration<double>{pacer->groups().throttled_time()}.count();
                   });
    add_poll_backend(backends_, main);
    add_redis_backend(backends_);
    if (make_processes_) {
        add_process_backend(backends_);
    }
}

executor_set::~executor_set() {
    stop();
}

executor& executor_set::find(const options& section, const std::string& name, std::string_view user) {
    const std::scoped_lock lock{mutex_};
    if (const auto known = entries_.find(name);
        known == entries_.end() || (running_ && !known->second.backend)) {
        require_executor(section, name, user);
        if (running_ && name == "main") {  // The only one that can exist without having been in a plan.
            start_late(name, section.section(name));
        }
    }
    entry& found = entry_for(name);
    found.user = user;
    return *found.instance;
}

executor& executor_set::start_own(const std::string& name, const options& settings) {
    const std::scoped_lock lock{mutex_};
    entry& own = entry_for(name);
    own.is_own = true;
    if (running_ && !own.backend) {
        start_late(name, settings);
    }
    return *own.instance;
}

void executor_set::start_late(const std::string& name, const options& settings) {
    plan late;
    add_part(late, name, settings, process_role::server);
    late.parts.front()->start(starts_processes_);
    std::ignore = install(*late.parts.front());  // No job is waiting yet.
}

executor_set::entry& executor_set::entry_for(const std::string& name) {
    entry& found = entries_[name];
    if (!found.instance) {
        found.instance.reset(
            new executor{name, std::make_unique<executor_state>(name, log_, *metrics_, *deadlocks_, pacer_)});
        if (on_renewal) {
            state_of(*found.instance).states->on_renewal = [this, name](const worker_state* kind) {
                on_renewal(name, kind);
            };
        }
        auto more = std::make_shared<directory>(*directory_.load());
        more->emplace(name, found.instance.get());
        directory_.store(std::move(more));
    }
    return found;
}

executor& executor_set::find_for_steps(const options& section, const std::string& name) {
    executor* found = look_up(name);
    if (!found || !state_of(*found).is_running) {
        const auto role = async::detail::role_scope::blocking();  // It throws, or starts "main".
        found = &find(section, name, "the program");
    }
    state_of(*found).is_used_for_steps = true;
    return *found;
}

bool executor_set::is_used_for_steps(const std::string& name) const {
    const executor* const found = look_up(name);
    return found && state_of(*found).is_used_for_steps;
}

executor* executor_set::look_up(const std::string& name) const {
    const auto known = directory_.load();
    const auto found = known->find(name);
    return found == known->end() ? nullptr : found->second;
}

std::string_view executor_set::user_of(const entry& known) noexcept {
    if (known.user.empty() && state_of(*known.instance).is_used_for_steps) {
        return "the program";
    }
    return known.user;
}

std::vector<executor*> executor_set::all() const {
    const auto known = directory_.load();
    std::vector<executor*> instances(known->size());
    std::ranges::transform(*known, instances.begin(), &directory::value_type::second);
    return instances;
}

std::shared_ptr<const worker_states> executor_set::states_of(const std::string& name) const {
    const executor* const found = look_up(name);
    return found ? state_of(*found).states : std::make_shared<worker_states>(name);
}

bool executor_set::has_worker_state() const {
    return std::ranges::any_of(all(), [](const executor* each) { return detail::has_worker_state(*each); });
}

void executor_set::work_for(const std::string& name, const async::unique_function<void(executor&)>& work) {
    std::unique_lock lock{mutex_};
    executor& own = *entry_for(name).instance;
    lock.unlock();
    const auto role = async::detail::role_scope::working();
    const job_scope on_worker{*state_of(own).states};
    state_of(own).states->make_for_this_thread();
    work(own);
}

void executor_set::apply(const plan& next) {
    // Without the lock, as a factory of worker state may look for an executor.
    for (const auto& part : next.parts) {
        if (is_installed(*part)) {
            part->backend.reset();
        } else {
            part->start(starts_processes_);
        }
    }
    for (const auto& part : next.parts) {
        if (part->backend) {
            part->await_workers();
        }
    }

    std::vector<std::pair<const executor*, ticket_batch>> moved;
    moved.reserve(next.parts.size());
    std::unique_lock lock{mutex_};
    for (const auto& part : next.parts) {
        moved.emplace_back(entry_for(part->name).instance.get(), install(*part));
    }
    for (auto& [name, each] : entries_) {
        if (!each.is_own && user_of(each).empty() &&
            std::ranges::count(next.parts, name, &plan::part::name) == 0) {
            uninstall(each);
        }
    }
    running_ = true;
    lock.unlock();
    for (auto& [owner, tickets] : moved) {
        std::move(tickets).submit_all(*owner);
    }
}

bool executor_set::is_installed(const plan::part& wanted) const {
    const std::scoped_lock lock{mutex_};
    const auto known = entries_.find(wanted.name);
    return known != entries_.end() && known->second.backend_settings == wanted.backend_settings &&
           known->second.backend->has_spare_workers == wanted.backend->has_spare_workers;
}

ticket_batch executor_set::install(plan::part& started) {
    entry& changed = entry_for(started.name);
    const bool has_new_workers =
        started.backend && started.backend->local && started.backend->traits.starts_workers;
    if (!changed.backend || has_new_workers) {
        changed.state_version = started.state_version;
    }
    if (started.backend) {
        if (!started.fallback.empty()) {
            started.backend->fallback = entry_for(started.fallback).instance.get();
            state_of(*changed.instance).states->fallback = state_of(*started.backend->fallback).states.get();
        }
        state_of(*changed.instance).workers_beside_spare =
            started.backend->has_spare_workers ? started.backend->concurrency() : 0;
        changed.backend = share(std::move(started.backend));
        changed.backend_settings = started.backend_settings;
    }
    ticket_batch moved = state_of(*changed.instance).queue->configure(started.policy, changed.backend);
    state_of(*changed.instance).is_running = true;
    return moved;
}

/// Its backend finishes the jobs that it has, and later ones are shed.
void executor_set::uninstall(entry& removed) noexcept {
    std::ignore = state_of(*removed.instance).queue->configure({}, nullptr);
    state_of(*removed.instance).is_running = false;
    removed.backend.reset();
    removed.backend_settings.clear();
}

/// The last user of a backend may be an I/O thread, which must not wait for the backend's threads to end.
std::shared_ptr<installed_backend> executor_set::share(std::unique_ptr<installed_backend> started) {
    return {started.release(), [this](installed_backend* unused) {
                retired_.push(*unused);
                on_backend_idle_();
            }};
}

void executor_set::follow_cpu_limit() {
    static const safe_clock clock = safe_clock_of_this_kernel();
    pacer_->interrupt_if_limited(clock);
}

void executor_set::reap() noexcept {
    async::detail::for_each_node(retired_.take(), [](const installed_backend& each) {
        if (each.processes) {
            each.processes->close();
        }
        delete &each;
    });
}

void executor_set::stop() noexcept {
    {
        const std::scoped_lock lock{mutex_};
        running_ = false;
        for (auto& [name, each] : entries_) {
            uninstall(each);
        }
    }
    reap();
    pacer_->stop_interrupting();
}

}  // namespace sluice::detail
