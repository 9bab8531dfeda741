#include <fmt/format.h>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "backends/built_in.hpp"
#include "executor_state.hpp"

namespace sluice {

executor::executor(std::string name)
    : name_{std::move(name)}, state_{std::make_unique<detail::executor_state>()} {}

executor::~executor() = default;

namespace detail {
namespace {

/// A waking worker then never takes the CPU from an I/O thread.
constexpr int default_nice = 19;

void prepare_worker(std::string_view executor, std::size_t index, int nice) {
    threadpool::this_thread::set_name(fmt::format("{:.10}-{}", executor, index));
    if (nice == 0) {
        return;
    }
    if (const std::error_code error = threadpool::this_thread::set_nice(nice)) {
        throw std::system_error{error, fmt::format("cannot apply executors.{}.nice = {}", executor, nice)};
    }
}

}  // namespace

executor_set::executor_set(async::logger log) : log_{std::move(log)} {}

executor_set::~executor_set() = default;

void executor_set::configure(const options& section) {
    executors_.try_emplace("default", "default");
    for (const std::string& name : section.sections()) {
        executors_.try_emplace(name, name);
    }
    for (auto& [name, each] : executors_) {
        each.state_->log = log_;
        each.state_->current = read_backend(name, section.section(name));
    }
}

std::unique_ptr<installed_backend> executor_set::read_backend(const std::string& name,
                                                              const options& settings) const {
    const std::string chosen = settings.choose("backend", "priority", backends_.names());
    const std::size_t threads = settings.get("threads", threadpool::available_parallelism(), 1, most_threads);
    const int nice = settings.get("nice", default_nice, -20, 19);
    const backend_setup setup{name, threads, settings, log_,
                              [name, nice](std::size_t index) { prepare_worker(name, index, nice); }};
    return std::make_unique<installed_backend>(installed_backend{chosen, backends_.make(chosen, setup)});
}

executor& executor_set::find(std::string_view name, std::string_view user) {
    if (const auto found = executors_.find(name); found != executors_.end()) {
        return found->second;
    }
    std::vector<std::string_view> names;
    names.reserve(executors_.size());
    for (const auto& [known, each] : executors_) {
        names.emplace_back(known);
    }
    throw config_error{fmt::format(
        "{0} uses the executor '{1}', which is not configured; add [executors.{1}] or use one of: {2}", user,
        name, fmt::join(names, ", "))};
}

void executor_set::start() {
    for (auto& [name, each] : executors_) {
        each.state_->current->engine->start();
    }
}

void executor_set::stop() noexcept {
    for (auto& [name, each] : executors_) {
        each.state_->current.reset();
    }
}

}  // namespace detail
}  // namespace sluice
