#include "runtime/configuration.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <spdlog/logger.h>

#include "dispatch/processes/launch.hpp"
#include "runtime/route_checks.hpp"
#include "runtime/settings/inherited.hpp"
#include "runtime/settings/retired_keys.hpp"
#include "runtime/settings/toml.hpp"
#include "runtime/stderr_log.hpp"

namespace sluice::detail {

namespace {

/// The listener's certificates from fresh settings. Null unless it has TLS both now and in those.
std::shared_ptr<const tls_context> load_renewal(const listener_config& present, const server_config& fresh) {
    const auto same = std::ranges::find(fresh.listeners, present.name, &listener_config::name);
    if (!present.tls || same == fresh.listeners.end() || !same->tls) {
        return nullptr;
    }
    tls_settings renewed = *same->tls;
    renewed.offers_http2 = present.http2;
    return load_tls(renewed);
}

/// The settings that a reload has put into effect. The others stay as they were at the start.
struct live_keys {
    std::vector<std::string> prefixes{"executors.", "upstreams.", "log.level"};
    std::set<std::string> followed{};

    [[nodiscard]] bool contains(const std::string& key) const {
        return followed.contains(key) || std::ranges::any_of(prefixes, [&key](const std::string& each) {
                   return key.starts_with(each);
               });
    }
};

/// Nothing tells which of an application's settings are secrets.
std::string toml_to_show(std::vector<effective_option> values) {
    for (effective_option& each : values) {
        if (!each.is_own) {
            each.value = effective_option::hidden{};
        }
    }
    return without_passwords(write_toml(values));
}

std::string toml_in_effect(const settings& initial, const settings& fresh, const live_keys& live) {
    const auto is_live = [&live](const effective_option& each) { return live.contains(each.key); };
    std::vector<effective_option> in_effect = store_of(initial).effective();
    std::erase_if(in_effect, is_live);
    std::ranges::copy_if(store_of(fresh).effective(), std::back_inserter(in_effect), is_live);
    return toml_to_show(std::move(in_effect));
}

}  // namespace

configuration::configuration(settings given, service& served, executor_set& executors, background_jobs& jobs,
                             upstream_set& upstreams, std::shared_ptr<spdlog::logger> own_log, bool hosted)
    : initial_{std::move(given)},
      served_{&served},
      executors_{&executors},
      jobs_{&jobs},
      upstreams_{&upstreams},
      own_log_{std::move(own_log)},
      hosted_{hosted} {}

executor& configuration::find_executor_for_steps(const std::string& name) {
    return executors_->find_for_steps(initial_.section("executors"), name);
}

executor& configuration::find_executor_for_periodic_task(const std::string& name) {
    periodic_executors_.insert(name);
    return executors_->find(initial_.section("executors"), name, "a periodic job");
}

void configuration::follow(const std::string& section, section_reader read) {
    read(initial_.section(section))();
    followers_.emplace_back(section, std::move(read));
}

async::logger configuration::log_for_advice() const {
    return own_worker_config() ? async::logger{std::make_shared<spdlog::logger>("")} : served_->log;
}

/// Objects to all that would have to travel to another process, and is known not to.
executor_set::plan configuration::plan_executors(const settings& given) {
    accept_retired_keys(given, log_for_advice());
    const options section = given.section("executors");
    if (own_worker_config()) {
        return executors_->read(section, process_role::child);
    }
    executor_set::plan plan =
        executors_->read(section, initial_.is_worker() ? process_role::remote_worker : process_role::server);
    if (initial_.is_worker() && plan.remote.empty()) {
        throw config_error{"--worker: no executor has backend = \"redis\", so there is nothing to do"};
    }
    check_routes(*served_, *executors_, section, plan);
    for (const executor* const each : executors_->all()) {
        const std::string& name = each->name();
        if (!plan.remote.contains(name) && !plan.isolated.contains(name)) {
            continue;
        }
        constexpr std::string_view cure =
            "a closure cannot travel to a worker process. Give it an executor whose workers are threads";
        if (periodic_executors_.contains(name)) {
            section.section(name).reject("backend", fmt::format("cannot run a periodic job: {}", cure));
        } else if (executors_->is_used_for_steps(name) && !initial_.is_worker() &&
                   (plan.remote.contains(name) || !has_worker_state(*each))) {
            served_->log.warn(
                fmt::format("the program has asked for the executor '{}', but a light route cannot await a "
                            "step there: {}",
                            name, cure));
        }
    }
    return plan;
}

const server_config& configuration::check() {
    if (checked_) {
        return *checked_;
    }
    server_config config{as_own(initial_), hosted_, log_for_advice()};
    jobs_->configure(as_own(initial_));
    for (route& each : served_->routes.all()) {
        if (const std::string name = each.options.executor.value_or(""); !name.empty()) {
            each.executor =
                &executors_->find(initial_.section("executors"), name, "the route " + each.name());
        }
    }
    for (const route& each : served_->routes.all()) {
        for (executor* const target : executors_for_affinity(each, *executors_)) {
            expect_affinity(*target);
        }
    }
    first_plan_ = plan_executors(initial_);
    for (const auto& [name, source] : first_plan_.remote) {
        remote_.insert(name);
    }
    upstream_set::plan upstreams = upstreams_->plan_for(as_own(initial_));
    initial_.check();

    if (!initial_.is_worker()) {  // Its machine need not have the certificates.
        listeners_ = make_listeners(config.listeners);
        const std::vector<listener_set> serving = assign_routes(listeners_, served_->routes);
        for (route& each : served_->routes.all()) {
            each.listeners = serving[each.number - 1];
        }
    }
    served_->routes.freeze();
    served_->sampling = config.tracing.sampling;
    served_->bounds = config.bounds;
    for (const auto& [upstream, wanted] : upstreams) {
        served_->bounds.upstream_connections += wanted.max_connections;
    }
    upstreams_->apply(std::move(upstreams));
    apply_log_level(config);
    return checked_.emplace(std::move(config));
}

std::string configuration::effective_toml() const {
    const auto reloaded = reloaded_toml_.load();
    return reloaded ? *reloaded : toml_to_show(store_of(initial_).effective());
}

void configuration::start_executors() {
    const std::scoped_lock lock{mutex_};
    if (!applied_) {
        executors_->apply(std::exchange(first_plan_, {}));
        applied_ = initial_;
        record_reload(true);
    }
}

void configuration::stop_executors() noexcept {
    if (const std::scoped_lock lock{mutex_}; applied_) {
        applied_.reset();
    }
    executors_->stop();
}

void configuration::reload(const settings* changed) {
    const auto role = async::detail::role_scope::blocking();
    let_renewals_pass();
    const std::scoped_lock lock{mutex_};
    if (!applied_) {
        throw std::logic_error{"only an app that is serving can reload"};
    }
    ++served_->reloads;  // Log files are reopened even if the settings turn out to be wrong.
    try {
        apply(changed);
    } catch (...) {
        record_reload(false);
        throw;
    }
    record_reload(true);
}

void configuration::renew(const std::string& executor, const worker_state* only) {
    const auto role = async::detail::role_scope::blocking();
    let_renewals_pass();
    const std::scoped_lock lock{mutex_};
    if (!applied_) {
        throw std::logic_error{"only the per_worker objects of an app that is serving can be renewed"};
    }
    executors_->renew(unpack_settings(pack_settings(*applied_)).section("executors"), executor, only,
                      initial_.is_worker() ? process_role::remote_worker : process_role::server);
}

void configuration::record_reload(bool has_succeeded) const {
    served_->metrics.gauge("sluice_config_last_reload_successful", "1 unless the last reload has failed.")
        .set(has_succeeded ? 1 : 0);
    served_->metrics
        .gauge("sluice_config_last_reload_timestamp_seconds",
               "When the settings were last read, since the epoch.")
        .set(std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count());
}

void configuration::repeat_reads(const settings& fresh, const std::vector<std::string>& changed) const {
    const auto is_read_anew = [this](const std::string& key) {
        return key.starts_with("executors.") || std::ranges::any_of(followers_, [&key](const auto& each) {
                   return each.first.empty() || key.starts_with(each.first + '.');
               });
    };
    std::vector<std::string> missing;
    bool others_have_changed = false;
    const std::set<std::string> required = store_of(initial_).required();
    for (const effective_option& each : store_of(initial_).effective()) {
        if (each.is_own || is_read_anew(each.key)) {
            continue;
        }
        each.repeat(store_of(fresh).shared_from_this());
        if (fresh.contains(each.key) || fresh.contains(each.key + "_file")) {
            others_have_changed = others_have_changed || std::ranges::count(changed, each.key) > 0;
        } else if (required.contains(each.key)) {
            missing.push_back(each.key);
        }
    }
    // Another of the application's settings may decide what it requires.
    for (const std::string& key : others_have_changed ? std::vector<std::string>{} : missing) {
        fresh.reject(key, "it has no default, so it must be given");
    }
}

void configuration::apply(const settings* changed) {
    if (initial_.is_worker()) {
        throw config_error{"a worker process takes new settings only by a restart"};
    }
    settings fresh = (changed ? *changed : *applied_).reloaded();
    const server_config config{as_own(fresh), hosted_, served_->log};
    const executor_set::plan plan = plan_executors(fresh);
    std::vector<app_part::change> updates;
    updates.reserve(2 + followers_.size());
    for (app_part* const each : std::initializer_list<app_part*>{jobs_, upstreams_}) {
        updates.push_back(each->read(as_own(fresh)));
    }
    const std::size_t read_by_sluice = store_of(fresh).effective().size();
    for (const auto& [section, read] : followers_) {
        updates.push_back(read(fresh.section(section)));
    }
    live_keys live;
    const std::vector<effective_option> all_read = store_of(fresh).effective();
    for (const effective_option& each : std::span{all_read}.subspan(read_by_sluice)) {
        live.followed.insert(each.key);
    }
    std::vector<std::string> fixed = store_of(fresh).changes_from(store_of(initial_));
    repeat_reads(fresh, fixed);
    fresh.check();
    std::ignore = assign_routes(make_listeners(config.listeners), served_->routes);
    std::vector<std::shared_ptr<const tls_context>> renewals;
    renewals.reserve(listeners_.size());
    for (const listener& each : listeners_) {
        renewals.push_back(load_renewal(each.config(), config));
    }

    executors_->apply(plan);
    for (const app_part::change& update : updates) {
        if (update) {
            update();
        }
    }
    for (std::size_t index = 0; index < renewals.size(); ++index) {
        if (renewals[index]) {
            listeners_[index].set_certificates(std::move(renewals[index]));
            live.prefixes.push_back(listeners_[index].config().tls->usual.section + '.');
        }
    }
    apply_log_level(config);
    reloaded_toml_.store(std::make_shared<std::string>(toml_in_effect(initial_, fresh, live)));
    packed_reload_.store(std::make_shared<std::string>(pack_settings(fresh)));
    applied_ = std::move(fresh);
    std::erase_if(fixed, [&live](const std::string& key) { return live.contains(key); });
    for (const listener_config& each : config.listeners) {
        if (std::ranges::count(checked_->listeners, each.name, &listener_config::name) == 0) {
            fixed.push_back(each.address.section);
        }
    }
    if (!fixed.empty()) {
        served_->log.warn(
            fmt::format("these settings have changed, but need a restart: {}", fmt::join(fixed, ", ")));
    }
    // Last, as a factory may read a section that is followed.
    executors_->renew_changed(plan, unpack_settings(*packed_reload()).section("executors"));
    served_->log.info("the settings were reloaded");
}

void configuration::follow_server(const settings& fresh) {
    const server_config config{as_own(fresh), hosted_, log_for_advice()};
    std::vector<app_part::change> updates;
    updates.reserve(1 + followers_.size());
    updates.push_back(upstreams_->read(as_own(fresh)));
    for (const auto& [section, read] : followers_) {
        updates.push_back(read(fresh.section(section)));
    }
    store_of(fresh).allow("");  // The server has checked the rest.
    fresh.check();
    for (const app_part::change& update : updates) {
        update();
    }
    apply_log_level(config);
    ++served_->reloads;
}

void configuration::apply_log_level(const server_config& config) const {
    if (own_log_) {
        set_level(*own_log_, config.log_level);
    }
}

}  // namespace sluice::detail
