#include "backends/spare_workers.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/threadpool/priority_pool.hpp>

#include "installed_backend.hpp"

namespace sluice::detail {
namespace {

class backend_with_spares final : public backend {
public:
    backend_with_spares(std::unique_ptr<backend> regular, const backend_setup& setup)
        : regular_{std::move(regular)},
          log_{setup.log},
          on_worker_start_{setup.on_worker_start},
          spares_(setup.threads) {}

    void start() override { regular_->start(); }
    void submit(ticket work) override {
        work.affinity() == spare_affinity ? submit_to_spare(std::move(work))
                                          : regular_->submit(std::move(work));
    }
    /// An idle spare worker is of no use to a request, and a busy one's job counts as running.
    [[nodiscard]] std::size_t concurrency() const noexcept override {
        return regular_->concurrency() + std::min<std::size_t>(tickets_, spares_.size());
    }
    [[nodiscard]] bool has_priorities() const noexcept override { return regular_->has_priorities(); }
    [[nodiscard]] backend_traits traits() const noexcept override { return regular_->traits(); }

private:
    struct spare {
        std::atomic<std::size_t> tickets{0};
        async::detail::lazy<threadpool::priority_pool> thread;
    };

    void submit_to_spare(ticket work) {
        const auto least_busy =
            std::ranges::min_element(spares_, {}, [](const spare& each) { return each.tickets.load(); });
        const std::size_t index = spares_.size() + static_cast<std::size_t>(least_busy - spares_.begin());
        threadpool::priority_pool& thread = least_busy->thread.get([&] {
            return std::make_unique<threadpool::priority_pool>(threadpool::priority_pool_options{
                .pin_workers = false, .log = log_, .on_worker_start = [this, index](std::size_t) {
                    on_worker_start_(index);
                }});
        });
        ++tickets_;
        ++least_busy->tickets;
        const int level = static_cast<int>(work.level());
        thread.post(level, [this, &own = least_busy->tickets, work = std::move(work)]() mutable {
            work();
            --own;
            --tickets_;
        });
    }

    std::unique_ptr<backend> regular_;
    async::logger log_;
    std::function<void(std::size_t)> on_worker_start_;
    std::atomic<std::size_t> tickets_{0};
    std::vector<spare> spares_;
};

}  // namespace

std::unique_ptr<backend> with_spare_workers(std::unique_ptr<backend> regular, const backend_setup& setup) {
    return std::make_unique<backend_with_spares>(std::move(regular), setup);
}

}  // namespace sluice::detail
