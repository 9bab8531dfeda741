#include "runtime/configuration.hpp"

#include <algorithm>

#include <fmt/format.h>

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

}  // namespace

configuration::configuration(settings given, service& served, executor_set& executors,
                             std::shared_ptr<spdlog::logger> own_log, bool hosted)
    : initial_{std::move(given)},
      served_{&served},
      executors_{&executors},
      own_log_{std::move(own_log)},
      hosted_{hosted} {}

executor& configuration::find_executor(const std::string& name, std::string_view user) {
    return executors_->find(initial_.section("executors"), name, user);
}

const server_config& configuration::check() {
    if (checked_) {
        return *checked_;
    }
    server_config config{initial_, hosted_};
    for (route& each : served_->routes.all()) {
        if (const std::string name = each.options.executor.value_or(""); !name.empty()) {
            each.executor = &find_executor(name, "the route " + each.name());
        }
    }
    first_plan_ = executors_->read(initial_.section("executors"));
    initial_.check();
    entrances_.clear();
    for (const listener_config& each : config.listeners) {
        entrances_.emplace_back(each, entrances_.size());
    }
    assign_routes(entrances_, served_->routes);

    served_->routes.freeze();
    served_->bounds = config.bounds;
    apply_log_level(config);
    return checked_.emplace(std::move(config));
}

void configuration::start_executors() {
    const std::scoped_lock lock{mutex_};
    if (!applied_) {
        executors_->apply(std::exchange(first_plan_, {}));
        applied_ = initial_;
    }
}

void configuration::stop_executors() noexcept {
    if (const std::scoped_lock lock{mutex_}; applied_) {
        applied_.reset();
    }
    executors_->stop();
}

void configuration::reload(const settings* changed) {
    const std::scoped_lock lock{mutex_};
    if (!applied_) {
        throw std::logic_error{"only an app that is serving can reload"};
    }
    settings fresh = (changed ? *changed : *applied_).reloaded();
    const server_config config{fresh, hosted_};
    const executor_set::plan plan = executors_->read(fresh.section("executors"));
    std::vector<std::string> fixed = store_of(fresh).changes_from(store_of(initial_));
    fresh.check();
    std::vector<std::shared_ptr<const tls_context>> renewals;
    renewals.reserve(entrances_.size());
    for (const entrance& each : entrances_) {
        renewals.push_back(load_renewal(each.config(), config));
    }

    executors_->apply(plan);
    std::vector<std::string> live{"executors.", "log.level"};
    for (std::size_t index = 0; index < renewals.size(); ++index) {
        if (renewals[index]) {
            entrances_[index].renew(std::move(renewals[index]));
            live.push_back(entrances_[index].config().tls->section + '.');
        }
    }
    apply_log_level(config);
    applied_ = std::move(fresh);
    std::erase_if(fixed, [&live](const std::string& key) {
        return std::ranges::any_of(live, [&key](const std::string& start) { return key.starts_with(start); });
    });
    for (const listener_config& each : config.listeners) {
        if (std::ranges::count(checked_->listeners, each.name, &listener_config::name) == 0) {
            fixed.push_back(each.address.section);
        }
    }
    if (!fixed.empty()) {
        served_->log.warn(
            fmt::format("these settings have changed, but need a restart: {}", fmt::join(fixed, ", ")));
    }
    served_->log.info("the settings were reloaded");
}

void configuration::apply_log_level(const server_config& config) const {
    if (own_log_) {
        set_level(*own_log_, config.log_level);
    }
}

}  // namespace sluice::detail
