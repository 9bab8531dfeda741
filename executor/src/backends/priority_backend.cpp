#include <algorithm>
#include <optional>

#include <sluice/threadpool/priority_pool.hpp>

#include "backends/built_in.hpp"

namespace sluice::detail {
namespace {

class priority_backend final : public backend {
public:
    explicit priority_backend(const backend_setup& setup, bool uses_processes = false)
        : uses_processes_{uses_processes},
          options_{
              .threads = setup.threads,
              .max_threads = std::max(
                  setup.threads, as_own(setup.settings).get("max_threads", std::size_t{0}, 0, max_threads)),
              .pin_workers = as_own(setup.settings).get("pin", false),
              .log = setup.log,
              .on_worker_start = setup.on_worker_start} {}

    void start() override { pool_.emplace(options_); }
    void submit(ticket work) override {
        const int level = static_cast<int>(work.level());
        pool_->post(level, std::move(work));
    }
    [[nodiscard]] std::size_t concurrency() const noexcept override {
        return options_.max_threads == options_.threads ? options_.threads : pool_->worker_count();
    }
    [[nodiscard]] bool has_priorities() const noexcept override { return true; }
    [[nodiscard]] backend_traits traits() const noexcept override {
        return {.uses_affinity = false, .starts_workers = true, .uses_processes = uses_processes_};
    }

private:
    bool uses_processes_;
    threadpool::priority_pool_options options_;
    std::optional<threadpool::priority_pool> pool_;
};

}  // namespace

void add_priority_backend(backend_registry& registry) {
    registry.add<priority_backend>("priority", {"max_threads", "pin"});
}

void add_process_backend(backend_registry& registry) {
    registry.add("process",
                 [](const backend_setup& setup) { return std::make_unique<priority_backend>(setup, true); },
                 {"max_worker_bytes", "start_timeout_ms"});
}

}  // namespace sluice::detail
