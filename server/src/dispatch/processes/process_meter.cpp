#include "dispatch/processes/process_meter.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sluice::detail {

process_meter::process_meter(const process_setup& setup, const service& served)
    : setup_{&setup},
      served_{&served},
      max_bytes_{setup.settings.get("max_worker_bytes", std::uint64_t{0}, 0, std::uint64_t{1} << 50U)} {}

void process_meter::add_metrics() {
    const metric_labels own{{"executor", setup_->executor}};
    metrics& registry = served_->metrics;
    processes_ = &registry.gauge("sluice_executor_processes", "Worker processes that are ready.", own);
    bytes_ =
        &registry.gauge("sluice_executor_process_bytes", "The private memory of all worker processes.", own);
    static constexpr std::array causes{"crash", "deadline", "unwanted", "memory"};
    std::ranges::transform(causes, restarts_.begin(), [&](const char* cause) {
        return &registry.counter("sluice_executor_process_restarts_total",
                                 "Worker processes that were replaced.", {own.front(), {"cause", cause}});
    });
}

std::string process_meter::on_ready(pooled_process& process, async::duration start_time) {
    measure(process);
    if (max_bytes_ > 0 && process.bytes > max_bytes_) {
        return fmt::format(
            "it has {} bytes before its first job, which is more than "
            "executors.{}.max_worker_bytes",
            process.bytes.load(), setup_->executor);
    }
    process.bytes_at_start = process.bytes;
    served_->processes.bytes_at_start += process.bytes_at_start;
    start_bytes_ = std::max<std::uint64_t>(process.bytes_at_start, 1);
    start_time_ = start_time;
    processes_->add(1);
    return {};
}

void process_meter::on_end(pooled_process& process, bool was_ready) const noexcept {
    const std::uint64_t bytes = process.bytes.exchange(0);
    served_->processes.bytes -= bytes;
    served_->processes.bytes_at_start -= process.bytes_at_start;
    bytes_->add(-static_cast<double>(bytes));
    processes_->add(was_ready ? -1 : 0);
    if (const exit_cause cause = process.cause; was_ready && cause != exit_cause::not_needed) {
        restarts_[static_cast<std::size_t>(cause)]->add();
    }
}

void process_meter::measure(pooled_process& process) const {
    const async::time_point now = std::chrono::steady_clock::now();
    if (now - process.measured_at < std::chrono::milliseconds{5}) {
        return;
    }
    process.measured_at = now;
    count_cpu_time(process);
    const std::uint64_t bytes = process.private_bytes();
    // Once it has ended, `on_end` takes it out of the sums for good.
    if (std::uint64_t before = process.bytes; bytes > 0 && (before > 0 || process.last_call == 0) &&
                                              process.bytes.compare_exchange_strong(before, bytes)) {
        served_->processes.bytes += bytes - before;
        bytes_->add(static_cast<double>(bytes) - static_cast<double>(before));
    }
}

void process_meter::count_cpu_time(pooled_process& process) const noexcept {
    const async::duration used = process.take_cpu_time();
    served_->processes.cpu_time += used.count();
    setup_->pacing.count(used);
}

pooled_process::stage process_meter::judge(pooled_process& process) const {
    if (process.bytes_when_warm == 0 && process.last_call > 0) {
        process.measured_at = {};
        measure(process);
        process.bytes_when_warm = process.bytes;
    }
    measure(process);
    if (process.bytes > hard_limit(process)) {
        return pooled_process::stage::draining;
    }
    const std::uint64_t usual = std::max(process.bytes_at_start, process.bytes_when_warm);
    return process.bytes > (max_bytes_ > 0 ? max_bytes_ : usual + share_of_budget())
               ? pooled_process::stage::being_replaced
               : pooled_process::stage::ready;
}

/// A job is not killed for what earlier ones have leaked.
std::uint64_t process_meter::limit_of_job(const pooled_process& process) const noexcept {
    return std::max(hard_limit(process), process.bytes + hard_limit(process) / 2);
}

std::uint64_t process_meter::hard_limit(const pooled_process& process) const noexcept {
    return max_bytes_ > 0 ? 2 * max_bytes_
                          : process.bytes_at_start + std::max(served_->memory.size(), 2 * share_of_budget());
}

std::uint64_t process_meter::share_of_budget() const noexcept {
    return std::clamp(served_->memory.size() / setup_->workers, std::uint64_t{8} << 20U,
                      std::uint64_t{1} << 50U);
}

std::size_t process_meter::max_extras() const noexcept {
    if (start_time() > std::chrono::seconds{1}) {
        return 0;
    }
    return std::min<std::uint64_t>(std::max<std::size_t>(setup_->workers, 4),
                                   served_->memory.size() / 2 / start_bytes_);
}

}  // namespace sluice::detail
