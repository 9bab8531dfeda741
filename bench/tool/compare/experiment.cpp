#include "compare/experiment.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <sys/utsname.h>

#include <sluice/threadpool/cpus.hpp>

#include "compare/executor_times.hpp"
#include "compare/server_process.hpp"
#include "text/table.hpp"

namespace sluice::bench {
namespace {

struct interruption {};

std::string describe_machine() {
    std::string line;
    for (std::ifstream cpus{"/proc/cpuinfo"}; std::getline(cpus, line) && !line.starts_with("model name");) {
    }
    utsname system{};
    ::uname(&system);
    return fmt::format("{} CPUs ({}), {} {}", threadpool::available_parallelism(),
                       line.empty() ? system.machine : line.substr(line.find(':') + 2), system.sysname,
                       system.release);
}

/// The program's other sections may hold secrets, and a report gets passed around.
std::string relevant_settings(const std::string& toml, const std::string& executor) {
    std::string kept;
    std::istringstream lines{toml};
    bool relevant = false;
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with('[')) {
            relevant = line == "[server]" || line == "[executors." + executor + "]";
        }
        if (relevant && !line.starts_with("backend =") && !line.starts_with("threads =")) {
            kept += line + "\n";
        }
    }
    return kept;
}

/// From the output of `--print-config`, without quotes. Empty if it is not there.
std::string printed_value(const std::string& toml, const std::string& key) {
    std::istringstream lines{toml};
    std::string section;
    for (std::string line; std::getline(lines, line);) {
        const std::size_t equals = line.find(" = ");
        if (line.starts_with('[') && line.ends_with(']')) {
            section = line.substr(1, line.size() - 2) + '.';
        } else if (equals != std::string::npos && section + line.substr(0, equals) == key) {
            std::erase(line, '"');
            return line.substr(equals + 3);
        }
    }
    return {};
}

class experiment {
public:
    experiment(comparison& result, scenario& plan, const stage_watcher& watcher)
        : result_{&result}, plan_{plan}, watcher_{&watcher} {
        plan_.insecure = true;  // The server is our own child, and its certificate is not for loopback.
        std::ranges::sort(plan_.routes, {},
                          [](const route_load& each) { return std::tie(each.light, each.name); });
        heavy_count_ = static_cast<std::size_t>(std::ranges::count(plan_.routes, false, &route_load::light));
        for (const route_load& each : std::span{plan_.routes}.first(heavy_count_)) {
            heavy_rate_ += each.rate;
        }
        if (heavy_count_ == 0) {
            throw config_error{"every route has light = true, so there is no load to raise"};
        }
    }

    /// Has the program check every candidate's settings, so that a mistake does not show half an hour later.
    void prepare() {
        stage_ = "checking the settings";
        result_->machine = describe_machine();
        const std::string present = printed_settings(result_->command);
        const std::string section = "executors." + result_->executor;
        result_->settings = relevant_settings(present, result_->executor);
        result_->present_backend = printed_value(present, section + ".backend");
        result_->honours_priorities_now = !ignores_priorities(present);
        for (candidate& each : result_->candidates) {
            if (each.backend.empty()) {
                each.backend = result_->present_backend;
            }
            if (each.threads == 0) {
                each.threads = std::max(std::stoul("0" + printed_value(present, section + ".threads")), 1UL);
            }
            const std::string own = printed_settings(command_for(each));
            each.ignores_priorities = ignores_priorities(own);
            for (const std::string& setting : each.settings) {
                const std::string key = setting.substr(0, setting.find('='));
                each.changed_settings += printed_value(own, key) == printed_value(present, key) ? 0U : 1U;
            }
        }
    }

    void find_loads() {
        double greatest = 0;
        for (candidate& each : result_->candidates) {
            stage_ = fmt::format("finding the capacity of {}", each.name());
            each.capacity = find_capacity(each, greatest > 0 ? greatest / 2 : heavy_rate_);
            greatest = std::max(greatest, each.capacity);
        }
        for (const double share : load_shares) {
            result_->loads.push_back(share * greatest);
        }
    }

    /// Within a repeat, all candidates get the same arrivals. Each repeat changes the seed and rotates their
    /// order.
    void repeat(std::size_t number, std::size_t repeats) {
        seed_ = plan_.seed + 1 + number;
        std::vector<candidate>& all = result_->candidates;
        std::vector<sweep> sweeps(all.size());
        for (std::size_t turn = 0; turn < all.size(); ++turn) {
            const std::size_t index = (turn + number * all.size() / repeats) % all.size();
            server_process server{command_for(all[index])};
            wait_for(server);
            for (const double load : result_->loads) {
                stage_ = fmt::format("repeat {} of {}: {} at {}/s", number + 1, repeats, all[index].name(),
                                     rounded(load));
                sweeps[index].push_back(
                    watching(server, [&] { return try_load(server, load, plan_.duration); }));
            }
        }
        for (std::size_t index = 0; index < all.size(); ++index) {
            for (const trial& each : all[index].sweeps.emplace_back(std::move(sweeps[index]))) {
                all[index].capacity = std::max(all[index].capacity, each.heavy.achieved_rate);
            }
        }
    }

private:
    [[nodiscard]] std::string printed_settings(std::vector<std::string> command) const {
        command.emplace_back("--print-config");
        return server_process{command}.wait_for_output(waiting());
    }

    /// By the warning that a program logs as it checks its settings.
    [[nodiscard]] bool ignores_priorities(const std::string& printed) const {
        return printed.find(fmt::format("executor '{}' ignores priorities", result_->executor)) !=
               std::string::npos;
    }

    [[nodiscard]] std::vector<std::string> command_for(const candidate& tried) const {
        std::vector<std::string> command = result_->command;
        for (const std::string& setting :
             {fmt::format("executors.{}.backend={}", result_->executor, tried.backend),
              fmt::format("executors.{}.threads={}", result_->executor, tried.threads),
              std::string{"server.address=127.0.0.1"}, std::string{"server.port=0"}}) {
            command.insert(command.end(), {"--set", setting});
        }
        for (const std::string& setting : tried.settings) {
            command.insert(command.end(), {"--set", setting});
        }
        return command;
    }

    [[nodiscard]] progress_watcher waiting() const {
        return [this](double share) { return (*watcher_)(stage_, share) ? true : throw interruption{}; };
    }

    void wait_for(server_process& server) { plan_.server = server.wait_for_url(waiting()); }

    /// A server looks overloaded if a trial is not several times as long as one of its requests.
    void fit_times(server_process& server) {
        scenario once = plan_;
        once.routes.resize(heavy_count_);
        once.poisson = false;
        once.warmup = {};
        once.duration = seconds{0.1};
        for (route_load& each : once.routes) {
            each.rate = 1 / once.duration.count();
        }
        const figures got =
            watching(server, [&] { return figures_of(generate(once, waiting()).routes, once.duration); });
        if (!got.latency_ms) {
            throw std::runtime_error{"no heavy request succeeds, even without load: " + outcomes_text(got)};
        }
        const seconds longest{got.latency_ms->max / 1000};
        min_duration_ = 4 * longest;
        plan_.warmup = std::max(plan_.warmup, 2 * longest);
        plan_.duration = std::max(plan_.duration, min_duration_);
    }

    /// If a connection fails, the server has probably exited, so report its log instead.
    template <class Action>
    std::invoke_result_t<Action> watching(server_process& server, Action action) {
        try {
            return action();
        } catch (const std::system_error&) {
            server.require_running(std::chrono::seconds{1});
            throw;
        }
    }

    /// Doubles the load until the server no longer keeps up with it.
    double find_capacity(const candidate& tried, double load) {
        constexpr double min_requests = 30;
        server_process server{command_for(tried)};
        wait_for(server);
        if (min_duration_ == seconds{}) {
            fit_times(server);
        }
        for (double capacity = 0;; load *= 2) {
            const seconds enough = std::max({seconds{1}, seconds{min_requests / load}, min_duration_});
            const trial got =
                watching(server, [&] { return try_load(server, load, std::min(plan_.duration, enough)); });
            capacity = std::max(capacity, got.heavy.achieved_rate);
            if (got.heavy.requests > 0 && capacity == 0) {
                throw std::runtime_error{fmt::format(
                    "{} finished nothing in time at {} a second ({}); lower the rates, or raise --duration",
                    tried.name(), rounded(load), outcomes_text(got.heavy))};
            }
            if (got.heavy.achieved_rate < 0.8 * got.heavy.offered_rate) {
                return capacity;
            }
        }
    }

    trial try_load(server_process& server, double load, seconds duration) {
        scenario scaled = plan_;
        scaled.duration = duration;
        scaled.seed = seed_;
        for (route_load& each : std::span{scaled.routes}.first(heavy_count_)) {
            each.rate *= load / heavy_rate_;
        }
        const auto before = fetch_executor_times(plan_.server, result_->executor);
        const measurement measured = generate(scaled, [&](double share) {
            server.require_running();
            return (*watcher_)(stage_, share);
        });
        server.require_running();
        if (measured.interrupted) {
            throw interruption{};
        }
        trial got{.heavy = figures_of(std::span{measured.routes}.first(heavy_count_), duration),
                  .light = figures_of(std::span{measured.routes}.subspan(heavy_count_), duration),
                  .fell_behind = summarise(scaled, measured).fell_behind};
        const auto after = fetch_executor_times(plan_.server, result_->executor);
        if (before && after && after->jobs > before->jobs) {
            got.queue_wait_ms = 1000 * (after->waited_s - before->waited_s) / (after->jobs - before->jobs);
            got.run_ms = 1000 * (after->ran_s - before->ran_s) / (after->jobs - before->jobs);
        } else if (after && after->jobs == 0 && got.heavy.latency_ms) {
            throw std::runtime_error{fmt::format(
                "no request reached the executor '{}'; name the one that the routes use with --executor",
                result_->executor)};
        }
        return got;
    }

    comparison* result_;
    scenario& plan_;  // Heavy routes first.
    const stage_watcher* watcher_;
    std::size_t heavy_count_ = 0;
    double heavy_rate_ = 0;
    std::uint64_t seed_ = plan_.seed;
    seconds min_duration_{};
    std::string stage_;
};

}  // namespace

void run_experiment(comparison& result, scenario& plan, std::size_t repeats, const stage_watcher& watcher) {
    try {
        experiment steps{result, plan, watcher};
        steps.prepare();
        steps.find_loads();
        for (std::size_t number = 0; number < repeats; ++number) {
            steps.repeat(number, repeats);
        }
    } catch (const interruption&) {
        result.interrupted = true;
    }
}

}  // namespace sluice::bench
