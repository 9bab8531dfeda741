#include "redis/connected_thread.hpp"

#include <condition_variable>
#include <mutex>

#include <fmt/format.h>

#include <sluice/threadpool/detail/start_thread.hpp>

#include "redis/script.hpp"

namespace sluice::detail::redis {
namespace {

constexpr std::chrono::milliseconds shortest_pause{20};
constexpr std::chrono::milliseconds longest_pause{1000};

void keep_connected(const queue_settings& settings, const connected_work& work, const std::stop_token& stop) {
    const std::string subject = fmt::format("executors.{}: Redis at {}:{}", settings.executor,
                                            settings.server.host, settings.server.port);
    std::string complaint;
    for (auto pause = shortest_pause; !stop.stop_requested(); pause = std::min(2 * pause, longest_pause)) {
        const auto began = std::chrono::steady_clock::now();
        try {
            connection redis{settings, settings.lease, script()};
            redis.on_first_success = [&] {
                if (!std::exchange(complaint, {}).empty()) {
                    settings.log.info(subject + " is connected");
                }
            };
            work.run(redis, stop);
            return;
        } catch (const std::exception& cause) {
            if (std::exchange(complaint, cause.what()) != cause.what()) {
                settings.log.error(
                    fmt::format("{} cannot be used, and will be tried again: {}", subject, complaint));
            }
            work.on_failure();
        }
        if (std::chrono::steady_clock::now() - began > longest_pause) {
            pause = shortest_pause;
        }
        std::mutex unshared;
        std::unique_lock lock{unshared};
        std::condition_variable_any{}.wait_for(lock, stop, pause, [] { return false; });
    }
}

}  // namespace

std::jthread start_connected(const queue_settings& settings, connected_work work) {
    return threadpool::detail::start_thread<std::jthread>(
        "sluice-redis", [&settings, work = std::move(work)](const std::stop_token& stop) {
            block_signals();
            keep_connected(settings, work, stop);
            work.on_end();
        });
}

}  // namespace sluice::detail::redis
