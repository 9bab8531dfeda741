#include <algorithm>
#include <atomic>
#include <mutex>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>

#include <sluice/threadpool/sharded_scheduler.hpp>

#include "shard.hpp"
#include "warning.hpp"
#include "worker_thread.hpp"

namespace sluice::threadpool {
namespace {

thread_local worker_id id_of_this_thread = invalid_worker_id;

sharded_scheduler_config corrected(sharded_scheduler_config config) {
    config.worker_count = std::max(config.worker_count, std::size_t{1});
    if (config.worker_name_prefix.empty()) {
        config.worker_name_prefix = sharded_scheduler_config{}.worker_name_prefix;
    }
    return config;
}

}  // namespace

bool this_worker::inside() noexcept {
    return id() != invalid_worker_id;
}

worker_id this_worker::id() noexcept {
    return id_of_this_thread;
}

std::size_t this_worker::index() noexcept {
    return inside() ? id() - 1 : 0;
}

struct sharded_scheduler::impl {
    explicit impl(sharded_scheduler_config given)
        : config{corrected(std::move(given))},
          setup{.name_prefix = config.worker_name_prefix,
                .on_start = [this](std::size_t index) { become_worker(index); },
                .log = config.log} {
        shards.reserve(config.worker_count);
        while (shards.size() < config.worker_count) {
            shards.push_back(std::make_unique<detail::shard>(phase, config));
        }
    }

    void become_worker(std::size_t index) const {
        id_of_this_thread = static_cast<worker_id>(index + 1);
        if (config.on_worker_start) {
            config.on_worker_start(index);
        }
    }

    bool advance(detail::phase from, detail::phase to) noexcept {
        return phase.compare_exchange_strong(from, to);
    }

    detail::shard& shard_at(std::size_t index) const {
        if (index >= shards.size()) {
            throw std::out_of_range{
                fmt::format("there is no worker at index {}; the last is at {}", index, shards.size() - 1)};
        }
        return *shards[index];
    }

    detail::shard& choose_shard(worker_id hint) noexcept {
        if (hint != invalid_worker_id && uses_affinity(config.scheduling_policy)) {
            return *shards[(hint - 1) % shards.size()];
        }
        if (uses_load_balancing(config.scheduling_policy)) {
            return **std::ranges::min_element(shards, {}, &detail::shard::queued);
        }
        return *shards[turns.fetch_add(1, std::memory_order_relaxed) % shards.size()];
    }

    bool refuse(const async::unique_function<void()>& task) noexcept {
        rejected.fetch_add(1, std::memory_order_relaxed);
        if (config.rejection_policy == rejection_policy::caller_runs) {
            detail::run_quietly(task);
        }
        return config.rejection_policy != rejection_policy::reject;
    }

    /// Returns how many tasks the shards had accepted, each when it was seen idle.
    std::uint64_t wait_for_each_shard() const {
        std::uint64_t accepted = 0;
        for (const auto& shard : shards) {
            accepted += shard->wait_idle();
        }
        return accepted;
    }

    // Submitters write these, so they are kept off the cache line of `phase`, which every worker reads.
    std::atomic<std::uint64_t> turns = 0;
    std::atomic<std::uint64_t> rejected = 0;

    const sharded_scheduler_config config;
    const detail::worker_setup setup;
    std::atomic<detail::phase> phase = detail::phase::created;
    std::vector<std::unique_ptr<detail::shard>> shards;
    std::mutex threads_mutex;  // held to start or join the shards
};

sharded_scheduler::sharded_scheduler(sharded_scheduler_config config)
    : impl_{std::make_unique<impl>(std::move(config))} {}

sharded_scheduler::~sharded_scheduler() {
    stop();
    join();
}

bool sharded_scheduler::start() {
    try {
        return start_or_throw();
    } catch (...) {
        detail::warn_of_exception(impl_->config.log, "the scheduler could not start its workers");
        return false;
    }
}

bool sharded_scheduler::start_or_throw() {
    if (!impl_->advance(detail::phase::created, detail::phase::starting)) {
        return false;
    }
    try {
        const std::scoped_lock lock{impl_->threads_mutex};
        for (std::size_t index = 0; index < worker_count() && impl_->phase != detail::phase::stopped;
             ++index) {
            impl_->shards[index]->start(impl_->setup, index);
        }
    } catch (...) {
        stop();
        join();
        throw;
    }
    return impl_->advance(detail::phase::starting, detail::phase::running);
}

void sharded_scheduler::stop() noexcept {
    impl_->phase = detail::phase::stopped;
    for (const auto& shard : impl_->shards) {
        shard->wake();
    }
}

void sharded_scheduler::join() noexcept {
    const std::scoped_lock lock{impl_->threads_mutex};
    for (const auto& shard : impl_->shards) {
        shard->join();
    }
}

bool sharded_scheduler::running() const noexcept {
    return impl_->phase == detail::phase::running;
}

void sharded_scheduler::wait_idle() {
    detail::forbid_waiting_on_worker(impl_->setup);
    // A task may hand work to a shard that was already seen idle. If two rounds find the same count, none
    // did, and all were idle together. This spares every task a counter that all the workers would share.
    std::uint64_t earlier = 0;
    std::uint64_t latest = impl_->wait_for_each_shard();
    while (latest != earlier) {
        earlier = std::exchange(latest, impl_->wait_for_each_shard());
    }
}

bool sharded_scheduler::place(async::unique_function<void()> task, task_options options) {
    if (running() && impl_->choose_shard(options.affinity).try_push(task, options.priority)) {
        return true;
    }
    return impl_->refuse(task);
}

std::size_t sharded_scheduler::queue_size(std::size_t index) const {
    return impl_->shard_at(index).queued();
}

void sharded_scheduler::set_max_queue_size(std::size_t index, std::size_t limit) {
    impl_->shard_at(index).set_limit(limit);
}

std::size_t sharded_scheduler::load(std::size_t index) const noexcept {
    return index < worker_count() ? impl_->shards[index]->load() : 0;
}

std::size_t sharded_scheduler::worker_count() const noexcept {
    return impl_->shards.size();
}

const sharded_scheduler_config& sharded_scheduler::config() const noexcept {
    return impl_->config;
}

sharded_metrics sharded_scheduler::metrics() const {
    const std::uint64_t rejected = impl_->rejected.load(std::memory_order_relaxed);
    sharded_metrics total{.submitted_tasks = rejected, .rejected_tasks = rejected};
    for (const auto& shard : impl_->shards) {
        shard->add_to(total);
    }
    return total;
}

}  // namespace sluice::threadpool
