#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <sluice/executor/backend.hpp>

/// Runs jobs in a oneTBB arena of `threads` slots. oneTBB's threads serve the whole process, and keep the
/// executor's `nice` once they have run one of its jobs: set that to 0 if other code uses oneTBB too.
class tbb_backend final : public sluice::backend {
public:
    /// The arena reserves no slot for the submitter, as I/O threads never take part in the work.
    explicit tbb_backend(sluice::backend_setup setup)
        : setup_{std::move(setup)}, arena_{static_cast<int>(setup_.threads), 0} {}
    ~tbb_backend() noexcept override { jobs_.wait(); }

    void start() override {
        // By default oneTBB has fewer workers than CPUs. The lowest limit in the process wins, so this one is
        // far above any need, which leaves room for other arenas. Threads are still made only on demand.
        limit_.emplace(parallelism, 4097);
        arena_.initialize();
        if (tbb::global_control::active_value(parallelism) <= setup_.threads) {
            throw std::runtime_error{"oneTBB is limited to fewer workers than executors." + setup_.executor +
                                     ".threads"};
        }
    }

    void submit(sluice::ticket work) override {
        // oneTBB calls a task as const, and running a ticket changes it.
        arena_.enqueue(jobs_.defer([this, held = std::make_unique<sluice::ticket>(std::move(work))] {
            prepare_this_thread();
            (*held)();
        }));
    }

    [[nodiscard]] std::size_t concurrency() const noexcept override { return setup_.threads; }

private:
    static constexpr auto parallelism = tbb::global_control::max_allowed_parallelism;

    void prepare_this_thread() noexcept {
        try {
            if (!std::exchange(prepared_.local(), true) && setup_.on_worker_start) {
                const auto slot = static_cast<std::size_t>(tbb::this_task_arena::current_thread_index());
                setup_.on_worker_start(slot % setup_.threads);  // a lone worker may get slot 1
            }
        } catch (const std::exception& error) {
            setup_.log.warn(error.what());
        }
    }

    sluice::backend_setup setup_;
    std::optional<tbb::global_control> limit_;
    tbb::enumerable_thread_specific<bool> prepared_;
    tbb::task_arena arena_;
    tbb::task_group jobs_;
};
