#include "runtime/configuration.hpp"

#include <fmt/format.h>

#include "runtime/stderr_log.hpp"

namespace sluice::detail {

namespace {

bool is_live(std::string_view key) {
    return key.starts_with("executors.") || key == "log.level";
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

    executors_->apply(plan);
    apply_log_level(config);
    applied_ = std::move(fresh);
    std::erase_if(fixed, is_live);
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
