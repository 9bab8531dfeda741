#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <sluice/async/detail/inbox.hpp>
#include <sluice/async/unique_function.hpp>

#include "dispatch/caching/short_key.hpp"

namespace sluice::detail {

/// The removals from one route's cache. Workers post them here, as they must not hold the cache's lock, and
/// the cache applies them before it is next used. Safe from any thread, and it may outlive its app.
class removal_box {
public:
    /// All of the route's answers if it is empty.
    using target = std::optional<std::string>;
    using forwarder = async::unique_function<void(const target&)>;

    /// More than this would keep an I/O thread for long, so all of the route's answers are removed instead.
    static constexpr std::size_t max_at_once = 4096;

    /// `forward` is for a process that does not have the cache.
    explicit removal_box(forwarder forward) noexcept : forward_{std::move(forward)} {}
    ~removal_box() {
        take_each([](const std::string&) {});
    }
    removal_box(const removal_box&) = delete;
    removal_box& operator=(const removal_box&) = delete;

    void post(const target& arguments) {
        if (forward_) {
            forward_(arguments);
        } else if (arguments && pending_count_ < max_at_once) {
            ++pending_count_;
            pending_.push(*new removal{shortened(*arguments)});
        } else {
            ++generation_;
        }
    }

    /// Answers of an earlier one are removed.
    [[nodiscard]] std::uint64_t generation() const noexcept { return generation_; }
    [[nodiscard]] bool has_pending() const noexcept { return pending_.newest() != nullptr; }

    template <class Apply>
    void take_each(Apply apply) {
        async::detail::for_each_node(pending_.take(), [&](removal& each) {
            const std::unique_ptr<removal> taken{&each};
            --pending_count_;
            apply(std::move(each.arguments));
        });
    }

private:
    struct removal {
        std::string arguments;
        removal* next = nullptr;
    };

    forwarder forward_;
    std::atomic<std::uint64_t> generation_{0};
    std::atomic<std::size_t> pending_count_{0};
    async::detail::inbox<removal> pending_;
};

}  // namespace sluice::detail
