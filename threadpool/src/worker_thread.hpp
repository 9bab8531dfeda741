#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <sluice/async/logger.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::threadpool::detail {

/// How the workers of one pool start. It must outlive them, and its address identifies them as that pool's.
struct worker_setup {
    std::string name_prefix;
    /// Workers are pinned to these in turn; with none, they are not pinned.
    std::vector<int> cpus{};
    bool full_speed = false;
    std::function<void(std::size_t index)> on_start{};
    async::logger log{};
};

/// Starts a thread that names and pins itself, calls the hook, and then does `work`.
[[nodiscard]] std::thread start_worker(const worker_setup& setup, std::size_t index,
                                       async::unique_function<void()> work);

/// Throws `std::logic_error` on a worker that was started with `setup`, which would wait for itself.
void forbid_waiting_on_worker(const worker_setup& setup);

}  // namespace sluice::threadpool::detail
