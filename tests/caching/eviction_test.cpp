#include <deque>

#include <doctest/doctest.h>

#include "dispatch/caching/eviction_order.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

struct small_cache {
    using item = detail::eviction_order::item;

    item& add(std::size_t bytes, async::duration cost, std::size_t key = 0) {
        item& added = items.emplace_back();
        added.fingerprint = key > 0 ? key : 1000 + items.size();
        added.bytes = bytes;
        added.cost = cost;
        order.add(added);
        while (order.bytes() > capacity) {
            item& victim = *order.next_victim(capacity);
            order.remember(victim);
            order.remove(victim);
        }
        return added;
    }

    static constexpr std::size_t capacity = 1000;
    std::deque<item> items;
    detail::eviction_order order;
};

TEST_CASE_FIXTURE(small_cache, "the answer that saves least work for each byte leaves first") {
    const item& dear = add(400, 1s);
    const item& small = add(10, 10ms);
    const item& bulky = add(400, 10ms);
    add(400, 100ms);
    CHECK((dear.is_linked() && small.is_linked() && !bulky.is_linked()));
}

TEST_CASE_FIXTURE(small_cache, "a dear answer that nobody asks for leaves in the end") {
    const item& dear = add(100, 100ms);
    for (int count = 0; count < 500; ++count) {
        add(100, 10ms).note_use();
    }
    const item& newer = add(100, 100ms);
    newer.note_use();
    for (int count = 0; count < 500; ++count) {
        add(100, 10ms);
    }
    CHECK((!dear.is_linked() && newer.is_linked()));
}

TEST_CASE_FIXTURE(small_cache, "a key that comes back soon after it has left is safe from a scan") {
    const auto scan = [this] {
        for (int count = 0; count < 50; ++count) {
            add(100, 1s);
        }
    };
    const item& first = add(100, 1ms, 7);
    scan();
    CHECK_FALSE(first.is_linked());
    const item& second = add(10, 1ms, 7);
    scan();
    CHECK(second.is_linked());
}

}  // namespace
}  // namespace sluice::testing
