#include <deque>

#include <doctest/doctest.h>

#include "dispatch/answer_sizes.hpp"
#include "http/memory_account.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {
namespace {

constexpr std::uint64_t one_mb = 1'000'000;

/// A connection that holds one buffer.
class holder final : public memory_account {
public:
    holder(memory_ledger& ledger, std::uint64_t client, std::uint64_t size, memory_use use)
        : memory_account{ledger}, owner_{client} {
        share.resize(size, use, *this);
    }

    byte_reservation share;
    bool is_evicted = false;

private:
    [[nodiscard]] std::uint64_t first_payer() const noexcept override { return owner_; }
    void evict_for_memory() override { is_evicted = true; }  // Its memory stays, as it does for a moment.

    std::uint64_t owner_;
};

/// A budget of 80 MB, and the ledgers of two threads.
struct budget_rig {
    explicit budget_rig(const limits& bounds = {.memory_bytes = 80 * one_mb}) { budget.configure(bounds, 1); }

    holder& hold(std::uint64_t client, std::uint64_t size, memory_use use = memory_use::unsent) {
        return holders.emplace_back(holders.size() % 2 == 0 ? first : second, client, size, use);
    }
    [[nodiscard]] memory_shortage lack(std::uint64_t client, std::uint64_t size) const {
        return budget.shortage_for(client, memory_use::unsent, size);
    }
    /// Gives how many have been evicted so far.
    std::ptrdiff_t evict() {
        for (int turn = 0; turn < 10; ++turn) {
            loop.post([this] { loop.stop(); });
            loop.run();
        }
        return std::ranges::count(holders, true, &holder::is_evicted);
    }

    async::manual_clock clock;
    async::io_context loop{{.clock = &clock}};
    memory_budget budget;
    memory_ledger first{loop, budget};
    memory_ledger second{loop, budget};
    std::deque<holder> holders;
};

TEST_CASE("the default budget is a part of what the process has left") {
    CHECK(memory_budget::usual_size(1000 * one_mb, 0) == 400 * one_mb);
    CHECK(memory_budget::usual_size(1000 * one_mb, 500 * one_mb) == 200 * one_mb);
    CHECK(memory_budget::usual_size(1000 * one_mb, 2000 * one_mb) == 50 * one_mb);
}

TEST_CASE("what is counted on any thread adds up, and is given back") {
    budget_rig rig;
    rig.hold(1, 10 * one_mb);
    holder& moved = rig.hold(1, 5 * one_mb, memory_use::bodies);
    shared_reservation nobodys;
    nobodys.resize(7 * one_mb, memory_use::jobs, rig.budget);
    CHECK(rig.budget.used() == 22 * one_mb);
    CHECK(rig.budget.is_tight());
    CHECK(rig.budget.held_by(1) == 15 * one_mb);
    moved.charge_to(2);
    CHECK(rig.budget.held_by(1) == 10 * one_mb);
    CHECK(rig.budget.held_by(2) == 5 * one_mb);
    nobodys.clear();
    rig.holders.clear();
    CHECK(rig.budget.used() == 0);
    CHECK_FALSE(rig.budget.is_tight());
}

TEST_CASE("whoever would hold most is refused, and a client within its part is not") {
    budget_rig rig;
    for (int count = 0; count < 7; ++count) {
        CHECK(rig.lack(1, 10 * one_mb) == memory_shortage::none);
        rig.hold(1, 10 * one_mb);
    }
    CHECK(rig.lack(1, 10 * one_mb) == memory_shortage::budget);
    CHECK(rig.lack(2, 20 * one_mb) == memory_shortage::none);
    CHECK(rig.lack(1, 100'000) == memory_shortage::none);  // It may be a proxy.
}

TEST_CASE("a newcomer does not displace clients that hold no more than it would") {
    budget_rig rig;
    for (std::uint64_t client = 1; client <= 7; ++client) {
        rig.hold(client, 10 * one_mb);
    }
    CHECK(rig.lack(8, 10 * one_mb) == memory_shortage::budget);
    CHECK(rig.lack(8, 5 * one_mb) == memory_shortage::none);
}

TEST_CASE("a cap refuses the client that has filled it, and not the others") {
    budget_rig rig{{.memory_bytes = 1000 * one_mb, .total_unsent_bytes = 10 * one_mb}};
    rig.hold(1, 10 * one_mb);
    CHECK(rig.lack(1, one_mb) == memory_shortage::cap);
    CHECK(rig.lack(2, one_mb) == memory_shortage::none);
}

TEST_CASE("an answer that is larger than the budget may be sent alone") {
    budget_rig rig;
    CHECK(rig.lack(1, 100 * one_mb) == memory_shortage::none);
    rig.hold(1, 100 * one_mb);
    CHECK(rig.lack(2, 100 * one_mb) == memory_shortage::budget);
    CHECK(rig.evict() == 0);
}

TEST_CASE("evictions take from the client that holds most, on any thread, and no more than is needed") {
    budget_rig rig;
    const holder& largest_connection = rig.hold(1, 20 * one_mb);
    for (int count = 0; count < 60; ++count) {
        rig.hold(2, one_mb);
    }
    CHECK(rig.evict() == 0);
    rig.hold(3, 5 * one_mb);
    CHECK(rig.evict() == 15);
    CHECK_FALSE(largest_connection.is_evicted);
    CHECK(rig.budget.held_by(2) == 45 * one_mb);
}

TEST_CASE("a thread leaves its small clients alone while another has a large one") {
    budget_rig rig;
    const holder& small = rig.hold(1, 10 * one_mb);
    const holder& large = rig.hold(2, 55 * one_mb);
    CHECK(rig.evict() == 0);
    rig.budget.resize(60 * one_mb);
    CHECK(rig.evict() == 1);
    CHECK(large.is_evicted);
    CHECK_FALSE(small.is_evicted);
}

TEST_CASE("among small clients, one whose request is just passing is evicted last") {
    budget_rig rig;
    for (std::uint64_t client = 1; client <= 790; ++client) {
        rig.hold(client, 100'000);
    }
    rig.clock.advance(std::chrono::seconds{1});
    rig.loop.refresh_now();
    for (std::uint64_t client = 1001; client <= 1004; ++client) {
        rig.hold(client, 300'000);
    }
    CHECK(rig.evict() > 0);
    CHECK_FALSE(rig.holders.back().is_evicted);
}

TEST_CASE("answers' sizes are learnt for each target, and for a route once several targets agree") {
    using basis = answer_sizes::forecast::basis;
    answer_sizes sizes;
    request_data request;
    const auto asking = [&request](std::string_view target) -> const request_data& {
        request.target_text = target;
        return request;
    };
    CHECK(sizes.expected_for(asking("/1")).bytes == 0);
    for (int count = 0; count < 10; ++count) {
        sizes.learn(asking("/1"), 1 << 20U);
    }
    CHECK(sizes.expected_for(asking("/1")).from == basis::same_target);
    CHECK(sizes.expected_for(asking("/new")).from == basis::last_alike);
    for (const char* const target : {"/2", "/3", "/4"}) {
        sizes.learn(asking(target), 1 << 20U);
    }
    CHECK(sizes.expected_for(asking("/new")).from == basis::all_alike);
    CHECK(sizes.expected_for(asking("/new")).bytes == 1 << 20U);
    sizes.learn(asking("/1"), 10);
    CHECK(sizes.expected_for(asking("/1")).bytes == 0);
    CHECK(sizes.expected_for(asking("/new")).bytes == 0);
}

}  // namespace
}  // namespace sluice::detail
