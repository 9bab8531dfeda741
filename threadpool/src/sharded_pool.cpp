#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/sharded_pool.hpp>

namespace sluice::threadpool {

sharded_pool::sharded_pool(std::size_t threads)
    : sharded_pool{sharded_pool_config{.thread_count = threads}} {}

sharded_pool::sharded_pool(sharded_pool_config config)
    : scheduler_{{.worker_count = config.thread_count != 0 ? config.thread_count : usable_cpus().size(),
                  .max_queue_size_per_worker = config.max_queue_size,
                  .drain_on_stop = config.drain_on_shutdown}} {
    scheduler_.start_or_throw();
}

void sharded_pool::shutdown() noexcept {
    scheduler_.stop();
    scheduler_.join();
}

std::exception_ptr sharded_pool::rejection() const {
    return std::make_exception_ptr(
        task_rejected{running() ? "the task was rejected: its worker's queue has reached max_queue_size"
                                : "the task was rejected: the pool is shut down"});
}

}  // namespace sluice::threadpool
