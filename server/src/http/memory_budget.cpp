#include "http/memory_budget.hpp"

#include <algorithm>
#include <utility>

#include <sluice/io/detail/entropy.hpp>

#include "http/memory_account.hpp"
#include "http/memory_page.hpp"
#include "plumbing/system_memory.hpp"

namespace sluice::detail {

namespace {

/// Counts that are read one after another need not agree.
std::uint64_t minus_or_zero(std::uint64_t from, std::uint64_t taken) noexcept {
    return from - std::min(from, taken);
}

}  // namespace

memory_budget::memory_budget() {
    caps_.fill(unlimited);
}

memory_budget::~memory_budget() {
    for (const page* each = pages_; each;) {
        delete std::exchange(each, each->next);
    }
}

std::uint64_t memory_budget::usual_size(std::uint64_t limit, std::uint64_t holds) noexcept {
    return std::max(minus_or_zero(limit, holds), limit / 8) / 5 * 2;
}

void memory_budget::configure(const limits& bounds, std::optional<std::uint32_t> seed) {
    size_ = bounds.memory_bytes > 0 ? std::min(bounds.memory_bytes, unlimited - 1)
                                    : usual_size(system_memory_limit(), private_resident_bytes());
    const auto set_cap = [this](memory_use use, std::uint64_t bytes) {
        caps_[index_of(use)] = std::min(bytes, unlimited);
    };
    set_cap(memory_use::bodies, bounds.total_body_memory_bytes);
    set_cap(memory_use::unread, bounds.total_unread_bytes);
    set_cap(memory_use::unsent, bounds.total_unsent_bytes);
    set_cap(memory_use::messages, bounds.total_message_bytes);
    set_cap(memory_use::cache, bounds.total_cache_bytes);
    set_cap(memory_use::files, bounds.total_body_file_bytes);
    set_cap(memory_use::windows, std::min<std::uint64_t>(bounds.total_unread_bytes, size()) / 4);
    files_take_memory_ = temporary_files_take_memory();
    seed_ = seed ? *seed : random_bits();  // So that no client can choose to share another's slots.
}

void memory_budget::resize(std::uint64_t bytes) noexcept {
    size_.store(bytes, std::memory_order_relaxed);
    review();
}

template <class Read>
std::uint64_t memory_budget::sum(Read read) const noexcept {
    std::uint64_t total = 0;
    for (const page* each = pages_.load(std::memory_order_acquire); each; each = each->next) {
        total += read(*each).get();
    }
    return total;
}

std::uint64_t memory_budget::used(memory_use use) const noexcept {
    return shared_[index_of(use)].load(std::memory_order_relaxed) +
           sum([use](const page& each) -> const page::count& { return each.by_use[index_of(use)]; });
}

std::uint64_t memory_budget::used() const noexcept {
    std::uint64_t total = 0;
    for (std::size_t index = 0; index < index_of(memory_use::files); ++index) {
        total += used(static_cast<memory_use>(index));
    }
    return total;
}

std::uint64_t memory_budget::staying() const noexcept {
    return minus_or_zero(used(), sum([](const page& each) -> const page::count& { return each.of_evicted; }));
}

bool memory_budget::is_running_out(memory_use use) const noexcept {
    return used(use) > cap(use) / 4 * 3 || (is_tight() && used() > size() / 4 * 3);
}

std::array<std::size_t, 2> memory_budget::slots_of(std::uint64_t client) const noexcept {
    std::uint64_t mixed = (static_cast<std::uint32_t>(client) ^ seed_) * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 32U)) * 0xD6E8FEB86659FD93U;
    return {(mixed >> 52U) % page::slots_in_a_row,
            page::slots_in_a_row + (mixed >> 40U) % page::slots_in_a_row};
}

std::uint64_t memory_budget::held_in(std::size_t slot) const noexcept {
    return sum([slot](const page& each) -> const page::count& { return each.by_client[slot]; });
}

std::uint64_t memory_budget::held_by(std::uint64_t client) const noexcept {
    const auto [first, second] = slots_of(client);
    return std::min(held_in(first), held_in(second));
}

bool memory_budget::is_held_above(std::uint64_t level, std::uint64_t needed) const noexcept {
    // Clients that share a slot look like one large one, so both rows must agree.
    for (const std::size_t row : {std::size_t{0}, page::slots_in_a_row}) {
        std::array<std::uint64_t, page::slots_in_a_row> slots{};
        for (const page* each = pages_.load(std::memory_order_acquire); each; each = each->next) {
            for (std::size_t slot = 0; slot < slots.size(); ++slot) {
                slots[slot] += each->by_client[row + slot].get();
            }
        }
        std::uint64_t total = 0;
        for (const std::uint64_t held : slots) {
            total += minus_or_zero(held, level);
        }
        if (total < needed) {
            return false;
        }
    }
    return true;
}

std::uint64_t memory_budget::max_held() const noexcept {
    std::uint64_t most = 0;
    for (std::size_t slot = 0; slot < page::slots_in_a_row; ++slot) {
        most = std::max(most, held_in(slot));
    }
    return most;
}

std::uint64_t memory_budget::counted_size(memory_use use, std::uint64_t bytes) const noexcept {
    return std::min(bytes, use == memory_use::unsent ? size() / 4 * 3 : unlimited);
}

bool memory_budget::is_within_cap(std::uint64_t client, memory_use use, std::uint64_t bytes) const noexcept {
    if (bytes <= negligible_bytes || (use == memory_use::unsent && bytes < small_body_bytes)) {
        return true;
    }
    const std::uint64_t most = cap(use);
    const std::uint64_t before = used(use);
    const std::uint64_t after = before + std::min(bytes, unlimited);
    if (after <= most || (use == memory_use::unsent && before < most) ||
        (use == memory_use::messages && before == 0)) {
        return true;
    }
    // A small request may exceed the cap by an eighth: behind a proxy, one client stands for many users.
    if (bytes <= most / 256 && after <= most + most / 8) {
        return true;
    }
    const std::uint64_t wanted = held_by(client) + bytes;
    return wanted <= most / 2 && is_held_above(wanted, after - most);
}

memory_shortage memory_budget::shortage_for(std::uint64_t client, memory_use use,
                                            std::uint64_t bytes) const noexcept {
    if (!is_within_cap(client, use, bytes)) {
        return memory_shortage::cap;
    }
    bytes = counted_size(use, bytes);
    const std::uint64_t at_once = used() + bytes;
    if (bytes <= negligible_bytes || at_once <= soft_limit() ||
        (bytes <= small_client_bytes() && at_once <= size() / 16 * 15)) {
        return memory_shortage::none;
    }
    const std::uint64_t wanted = held_by(client) + bytes;
    const bool is_modest = wanted <= small_client_bytes();
    if (at_once > size() + size() / (is_modest && use != memory_use::connections
                                         ? 2
                                         : 4)) {  // Evictions have to catch up first.
        return memory_shortage::budget;
    }
    // Fast path: a client that holds over half of all is refused without a scan of the others.
    if (!is_modest && 2 * wanted > at_once && staying() + bytes > soft_limit()) {
        return memory_shortage::budget;
    }
    const bool is_fair = is_modest || is_held_above(wanted, minus_or_zero(staying() + bytes, soft_limit()));
    return is_fair ? memory_shortage::none : memory_shortage::budget;
}

memory_budget::page& memory_budget::take_page() {
    for (page* each = pages_; each; each = each->next) {
        if (!each->is_taken.exchange(true)) {
            return *each;
        }
    }
    auto* const made = new page;
    made->next = pages_;
    while (!pages_.compare_exchange_weak(made->next, made)) {
    }
    return *made;
}

void memory_budget::review() noexcept {
    const std::uint64_t now_used = used();
    if (const bool tight = now_used > size() / 4; tight != is_tight()) {
        is_tight_.store(tight, std::memory_order_relaxed);
    }
    if (now_used <= size() || staying() <= size()) {
        return;
    }
    for (page* each = pages_; each; each = each->next) {
        if (const std::unique_lock lock{each->waking, std::try_to_lock}; lock && each->ledger) {
            each->ledger->evict_soon();
        }
    }
}

bool shared_reservation::resize(std::uint64_t size, memory_use use, memory_budget& budget) noexcept {
    size = size > negligible_bytes ? size : 0;
    const std::uint64_t before = std::exchange(size_, size);
    if (size == before) {
        return true;
    }
    budget_ = &budget;
    use_ = use;
    budget.shared_[memory_budget::index_of(use)] += size - before;
    budget.review();
    return size < before || budget.used(use) <= budget.cap(use);
}

}  // namespace sluice::detail
