#pragma once

#include <mutex>
#include <optional>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/server/app.hpp>

#include "background/background_jobs.hpp"
#include "dispatch/service.hpp"
#include "runtime/listener.hpp"
#include "runtime/server_config.hpp"
#include "upstream/upstream_set.hpp"

namespace sluice::detail {

/// Turns an app's settings into its limits, log level, listeners and executors, at the start and on each
/// reload.
class configuration {
public:
    /// `own_log` is null if the host gave a log, whose level is then its own business.
    configuration(settings given, service& served, executor_set& executors, background_jobs& jobs,
                  upstream_set& upstreams, std::shared_ptr<spdlog::logger> own_log, bool hosted);

    /// What the app started with.
    [[nodiscard]] const settings& initial() const noexcept { return initial_; }
    /// Safe from any thread.
    [[nodiscard]] executor& find_executor_for_steps(const std::string& name);
    [[nodiscard]] executor& find_executor_for_periodic_task(const std::string& name);

    void follow(const std::string& section, section_reader read);

    /// Reads and checks all the settings, once. Throws `config_error`.
    const server_config& check();
    /// Once it is checked.
    [[nodiscard]] const std::deque<listener>& listeners() const noexcept { return listeners_; }
    [[nodiscard]] const std::set<std::string>& remote_executors() const noexcept { return remote_; }
    /// For a worker process, once it is checked.
    [[nodiscard]] auto take_sources() noexcept { return std::exchange(first_plan_.remote, {}); }
    /// The settings that are in effect, as TOML, without the application's values. Safe from any thread, and
    /// it does not wait for a reload.
    [[nodiscard]] std::string effective_toml() const;

    void start_executors();
    void stop_executors() noexcept;

    /// Safe from any thread. Without `changed`, it takes the present sources again.
    void reload(const settings* changed);
    /// See `executor_set::renew`. Safe from any thread.
    void renew(const std::string& executor, const worker_state* only);
    /// The settings of the last reload, for worker processes. Null before one. Safe from any thread.
    [[nodiscard]] std::shared_ptr<const std::string> packed_reload() const noexcept {
        return packed_reload_.load();
    }
    /// In a worker process, for those settings. Throws `config_error`.
    void follow_server(const settings& fresh);

private:
    [[nodiscard]] executor_set::plan plan_executors(const settings& given);
    /// Silent in a worker process, whose server has said the same.
    [[nodiscard]] async::logger log_for_advice() const;
    void apply(const settings* changed);
    /// Makes the checks that the application made of its own settings when it started.
    void repeat_reads(const settings& fresh, const std::vector<std::string>& changed) const;
    void record_reload(bool has_succeeded) const;
    void apply_log_level(const server_config& config) const;

    settings initial_;
    service* served_;
    executor_set* executors_;
    background_jobs* jobs_;
    upstream_set* upstreams_;
    std::shared_ptr<spdlog::logger> own_log_;
    bool hosted_;
    std::optional<server_config> checked_;
    executor_set::plan first_plan_;
    std::set<std::string> remote_;
    std::deque<listener> listeners_;
    std::vector<std::pair<std::string, section_reader>> followers_;

    std::set<std::string> periodic_executors_;
    async::detail::atomic_shared<std::string> reloaded_toml_;  // Null until a reload.
    async::detail::atomic_shared<std::string> packed_reload_;

    std::mutex mutex_;
    std::optional<settings> applied_;  // While the executors run.
};

}  // namespace sluice::detail
