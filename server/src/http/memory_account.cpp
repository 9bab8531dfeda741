#include "http/memory_account.hpp"

#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "http/memory_page.hpp"

namespace sluice::detail {

namespace {

constexpr std::uint64_t held_mask = (std::uint64_t{1} << 42U) - 1;
constexpr std::uint64_t tick_mask = (std::uint64_t{1} << 21U) - 1;

}  // namespace

std::uint64_t memory_account::payer() noexcept {
    if (client_ == 0) {
        client_ = static_cast<std::uint32_t>(first_payer());
    }
    return client_;
}

void memory_account::charge_to(std::uint64_t whole_id) noexcept {
    const auto client = static_cast<std::uint32_t>(whole_id);
    const auto held = static_cast<std::int64_t>(held_);
    if (held > 0 && client != client_) {
        add_to_payer(-held);
        client_ = client;
        add_to_payer(held);
    }
    client_ = client;
}

void memory_account::add_to_payer(std::int64_t change) noexcept {
    if (is_evicted_for_memory_ != 0) {
        ledger_->page_->of_evicted.add(change);
        return;
    }
    for (const std::size_t slot : budget().slots_of(payer())) {
        ledger_->page_->by_client[slot].add(change);
    }
}

void memory_account::add(memory_use use, std::int64_t change) noexcept {
    constexpr std::int64_t worth_a_review = 65'536;
    held_ = (std::uint64_t{held_} + static_cast<std::uint64_t>(change)) & held_mask;
    if (change > 0) {
        grew_at_ = ledger_->tick() & tick_mask;
    }
    ledger_->page_->by_use[memory_budget::index_of(use)].add(change);
    add_to_payer(change);
    if (held_ == 0) {
        in_ledger_.unlink();
    } else if (!in_ledger_.is_linked() && is_evicted_for_memory_ == 0) {
        ledger_->accounts_.push_back(*this);
    }
    ledger_->unreviewed_ += change;
    if (std::abs(ledger_->unreviewed_) >= worth_a_review) {
        ledger_->unreviewed_ = 0;
        budget().review();
    }
}

void byte_reservation::change(std::uint64_t size, memory_use use, memory_account& account) noexcept {
    assert(size_ == 0 || (use == use_ && &account == account_));
    constexpr std::uint64_t most = (std::uint64_t{1} << 56U) - 1;
    const auto before = static_cast<std::int64_t>(size_);
    size_ = std::min(account.budget().counted_size(use, size), most) & most;
    use_ = use;
    account_ = &account;
    account.add(use, static_cast<std::int64_t>(size_) - before);
}

bool byte_reservation::may_grow_to(std::uint64_t size, memory_use use, memory_account& account) noexcept {
    const memory_budget& budget = account.budget();
    if (budget.used(use) + size - size_ <= budget.cap(use)) {
        return true;
    }
    clear();
    return budget.is_within_cap(account.payer(), use, size);
}

memory_ledger::memory_ledger(async::io_context& loop, memory_budget& budget)
    : loop_{&loop}, budget_{&budget}, page_{&budget.take_page()} {
    const std::scoped_lock lock{page_->waking};
    page_->ledger = this;
}

memory_ledger::~memory_ledger() {
    const std::scoped_lock lock{page_->waking};
    page_->ledger = nullptr;
    page_->is_taken = false;
}

void memory_ledger::evict_soon() noexcept {
    if (is_eviction_posted_.exchange(true)) {
        return;
    }
    try {
        loop_->post([weak = std::weak_ptr{self_}] {
            if (const auto self = weak.lock()) {
                (*self)->is_eviction_posted_ = false;
                (*self)->evict_some();
            }
        });
    } catch (const std::bad_alloc&) {
        is_eviction_posted_ = false;  // The next review tries again.
    }
}

std::uint64_t memory_ledger::tick() const noexcept {
    return static_cast<std::uint64_t>(loop_->recent_now().time_since_epoch() /
                                      std::chrono::microseconds{62'500});
}

/// The priority for eviction. A small client that has just grown ranks lower, as its request may be about to
/// end.
std::uint64_t memory_ledger::rank_of(const memory_account& account) const noexcept {
    const bool is_passing = ((tick() - account.grew_at_) & tick_mask) <= 4;
    const std::uint64_t held = budget_->held_by(account.client_);
    return held <= budget_->small_client_bytes() && is_passing ? held / 128 : held;
}

void memory_ledger::evict_some() {
    constexpr std::size_t max_in_a_turn = 256;
    struct candidate {
        std::uint64_t rank;
        std::uint64_t held;
        memory_account* account;

        bool operator<(const candidate& other) const noexcept {
            return std::tie(rank, held) < std::tie(other.rank, other.held);
        }
    };
    if (budget_->staying() <= budget_->soft_limit()) {
        return;
    }
    std::vector<candidate> heap;
    heap.reserve(accounts_.size());
    for (memory_account& each : accounts_) {
        heap.push_back({rank_of(each), each.held_, &each});
    }
    std::make_heap(heap.begin(), heap.end());

    // Small clients are skipped, as the largest may be on another thread, which evicts it. The further the
    // budget is exceeded, the smaller the clients that this thread evicts too.
    const std::uint64_t used = budget_->staying();
    const std::uint64_t size = budget_->size();
    const std::uint64_t least =
        used > size + size / 2 ? 0 : budget_->max_held() / (used > size + size / 8 ? 16 : 2);
    const std::uint64_t least_rank = used > size + size / 4 ? 0 : least / 8;
    decltype(accounts_) chosen;
    std::size_t count = 0;
    while (!heap.empty() && count < max_in_a_turn && budget_->staying() > budget_->soft_limit()) {
        std::pop_heap(heap.begin(), heap.end());
        candidate& top = heap.back();
        memory_account& account = *top.account;
        // Its client may have lost others meanwhile.
        if (const std::uint64_t rank = rank_of(account); rank < top.rank - top.rank / 4) {
            top.rank = rank;
            std::push_heap(heap.begin(), heap.end());
            continue;
        }
        if (budget_->held_by(account.client_) < least || top.rank < least_rank) {
            break;
        }
        heap.pop_back();
        account.add_to_payer(-static_cast<std::int64_t>(account.held_));
        account.is_evicted_for_memory_ = 1;
        account.add_to_payer(static_cast<std::int64_t>(account.held_));
        account.in_ledger_.unlink();
        chosen.push_back(account);
        ++count;
    }
    if (count > 0) {
        budget_->review();
    }
    // One eviction may destroy another account, which then leaves this list.
    while (!chosen.empty()) {
        memory_account& account = chosen.front();
        chosen.pop_front();
        account.evict_for_memory();
    }
}

}  // namespace sluice::detail
