#include "backends/built_in.hpp"

namespace sluice::detail {
namespace {

class poll_backend final : public backend {
public:
    explicit poll_backend(async::scheduler& main) noexcept : main_{&main} {}

    void submit(ticket work) override { main_->post(std::move(work)); }
    [[nodiscard]] std::size_t concurrency() const noexcept override { return 1; }
    [[nodiscard]] backend_traits traits() const noexcept override {
        return {.uses_level = false, .uses_affinity = false, .is_run_by_application = true};
    }

private:
    async::scheduler* main_;
};

}  // namespace

void add_poll_backend(backend_registry& registry, async::scheduler& main) {
    registry.add("poll", [&main](const backend_setup&) { return std::make_unique<poll_backend>(main); });
}

}  // namespace sluice::detail
