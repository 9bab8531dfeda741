#include <sluice/executor/backend_registry.hpp>

#include "backends/built_in.hpp"

namespace sluice {

namespace {

class borrowed_pool final : public backend {
public:
    borrowed_pool(std::size_t threads, std::function<void(ticket)> submit)
        : threads_{threads}, submit_{std::move(submit)} {}

    void submit(ticket work) override { submit_(std::move(work)); }
    [[nodiscard]] std::size_t concurrency() const noexcept override { return threads_; }

private:
    std::size_t threads_;
    std::function<void(ticket)> submit_;
};

}  // namespace

backend_registry::backend_registry() {
    detail::add_host_backend(*this);
    detail::add_inline_backend(*this);
    detail::add_priority_backend(*this);
    detail::add_sharded_backend(*this);
}

void backend_registry::add(const std::string& name, factory make, std::vector<std::string> keys) {
    if (!entries_.try_emplace(name, entry{std::move(make), std::move(keys)}).second) {
        throw config_error{"there is already a backend named '" + name + "'"};
    }
}

void backend_registry::add(const std::string& name, std::size_t threads, std::function<void(ticket)> submit) {
    add(name, [threads, submit = std::move(submit)](const backend_setup&) {
        return std::make_unique<borrowed_pool>(threads, submit);
    });
}

std::vector<std::string> backend_registry::names() const {
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const auto& [name, each] : entries_) {
        all.push_back(name);
    }
    return all;
}

std::unique_ptr<backend> backend_registry::make(const std::string& name, const backend_setup& setup) const {
    std::unique_ptr<backend> made = entries_.at(name).make(setup);
    for (const auto& [other, each] : entries_) {
        for (const std::string& key : each.keys) {
            setup.settings.allow(key);
        }
    }
    return made;
}

}  // namespace sluice
