#include <csignal>
#include <stdexcept>

#include <sluice/executor/detail/redis_script.hpp>

#include "backends/built_in.hpp"

#ifdef SLUICE_WITH_HIREDIS
#include "redis/job_sender.hpp"
#endif

namespace sluice::detail {

namespace {

/// In a worker process, a local backend runs the jobs.
class redis_backend final : public backend {
public:
    explicit redis_backend(const backend_setup& setup) {
        backend_registry local;
        add_process_backend(local);
        pool_ =
            local.make(setup.settings.choose("worker_backend", "priority", {"priority", "process"}), setup);
    }

    void start() override { pool_->start(); }
    void submit(ticket work) override { pool_->submit(std::move(work)); }
    [[nodiscard]] std::size_t concurrency() const noexcept override { return pool_->concurrency(); }
    [[nodiscard]] bool has_priorities() const noexcept override { return true; }
    [[nodiscard]] backend_traits traits() const noexcept override { return pool_->traits(); }

    [[nodiscard]] std::unique_ptr<remote_backend> make_remote(
        const backend_setup& setup, [[maybe_unused]] metrics& meters) const override {
#ifdef SLUICE_WITH_HIREDIS
        return std::make_unique<redis::job_sender>(redis::queue_settings{setup}, meters);
#else
        throw config_error{setup.settings.name() +
                           ".backend: sluice was built without Redis (SLUICE_WITH_HIREDIS)"};
#endif
    }

private:
    std::unique_ptr<backend> pool_;
};

}  // namespace

void add_redis_backend(backend_registry& registry) {
    registry.add<redis_backend>("redis", {"url", "ca_file", "prefix", "lease_ms", "max_attempts",
                                          "max_job_bytes", "fallback", "worker_backend"});
}

void redis::block_signals() noexcept {
    sigset_t blocked;
    ::sigemptyset(&blocked);
    for (const int number : {SIGPIPE, SIGHUP, SIGINT, SIGTERM}) {
        ::sigaddset(&blocked, number);
    }
    ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

#ifndef SLUICE_WITH_HIREDIS
constexpr const char* no_redis = "sluice was built without Redis (SLUICE_WITH_HIREDIS)";

redis::server_settings redis::read_server_settings(const options& section, std::string_view url_key,
                                                   std::string_view) {
    section.reject(url_key, no_redis);
    return {};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps them
std::unique_ptr<redis::session> redis::open_session(server_settings, std::chrono::milliseconds, std::string,
                                                    std::string_view) {
    throw std::runtime_error{no_redis};
}
#endif

}  // namespace sluice::detail
