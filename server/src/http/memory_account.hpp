#pragma once

#include <memory>

#include <boost/intrusive/list.hpp>

#include <sluice/async/io_context.hpp>

#include "http/memory_budget.hpp"

namespace sluice::detail {

/// What one connection or request holds of the `memory_budget`, and for which client. It belongs to its
/// ledger's thread, and must outlive its reservations. Counting takes no lock and no atomic operation.
class memory_account {
public:
    memory_account(const memory_account&) = delete;
    memory_account& operator=(const memory_account&) = delete;

    [[nodiscard]] memory_budget& budget() const noexcept;
    /// The client that is charged.
    [[nodiscard]] std::uint64_t payer() noexcept;
    /// Moves all that it holds to that client.
    void charge_to(std::uint64_t whole_id) noexcept;
    [[nodiscard]] memory_shortage shortage_for(memory_use use, std::uint64_t size) noexcept {
        return budget().shortage_for(payer(), use, size);
    }

protected:
    explicit memory_account(memory_ledger& ledger) noexcept : ledger_{&ledger} {}
    ~memory_account() = default;

    /// For a fixed cost, which needs no reservation to remember it.
    void add(memory_use use, std::int64_t change) noexcept;
    /// For an account that holds nothing, and is to be used again.
    void reopen() noexcept {
        client_ = 0;
        is_evicted_for_memory_ = 0;
    }

private:
    friend memory_ledger;
    friend class byte_reservation;

    /// Who is charged until `charge_to` says otherwise.
    [[nodiscard]] virtual std::uint64_t first_payer() const noexcept = 0;
    /// Ends the connection or request, so that its memory is given back soon. No other call is under way.
    virtual void evict_for_memory() = 0;

    void add_to_payer(std::int64_t change) noexcept;

    using hook =
        boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

    hook in_ledger_;
    memory_ledger* ledger_;
    // Packed, as every idle connection has them.
    std::uint64_t held_ : 42 = 0;
    std::uint64_t grew_at_ : 21 = 0;               // By `memory_ledger::tick`.
    std::uint64_t is_evicted_for_memory_ : 1 = 0;  // It has been evicted.
    std::uint32_t client_ = 0;                     // Only the low half of an id matters to the budget.
};

/// One buffer's part of an account.
class byte_reservation {
public:
    /// Sizes up to this are left to the fixed cost of a request, so that a small one counts nothing.
    static constexpr std::uint64_t uncounted = 1024;

    byte_reservation() = default;
    ~byte_reservation() { clear(); }
    byte_reservation(const byte_reservation&) = delete;
    byte_reservation& operator=(const byte_reservation&) = delete;

    /// The use and the account may change only while it is empty.
    void resize(std::uint64_t size, memory_use use, memory_account& account) noexcept {
        if (const std::uint64_t counted = size > uncounted ? size : 0; counted != size_) {
            change(counted, use, account);
        }
    }
    /// As `resize`, but false if it has grown beyond what the use's cap allows its client.
    bool resize_within_cap(std::uint64_t size, memory_use use, memory_account& account) noexcept {
        const bool fits = size <= negligible_bytes || size <= size_ || may_grow_to(size, use, account);
        resize(size, use, account);
        return fits;
    }
    void clear() noexcept {
        if (size_ > 0) {
            change(0, use_, *account_);
        }
    }
    [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

private:
    void change(std::uint64_t size, memory_use use, memory_account& account) noexcept;
    [[nodiscard]] bool may_grow_to(std::uint64_t size, memory_use use, memory_account& account) noexcept;

    memory_account* account_ = nullptr;
    std::uint64_t size_ : 56 = 0;
    memory_use use_ : 8 = memory_use::bodies;
};

/// The accounts of one event loop. When the budget is exceeded, it evicts those of whoever holds most.
class memory_ledger {
public:
    memory_ledger(async::io_context& loop, memory_budget& budget);
    ~memory_ledger();
    memory_ledger(const memory_ledger&) = delete;
    memory_ledger& operator=(const memory_ledger&) = delete;

    [[nodiscard]] memory_budget& budget() const noexcept { return *budget_; }

private:
    friend memory_account;
    friend memory_budget;

    /// From any thread.
    void evict_soon() noexcept;
    void evict_some();
    /// The time in sixteenths of a second. It wraps around.
    [[nodiscard]] std::uint64_t tick() const noexcept;
    [[nodiscard]] std::uint64_t rank_of(const memory_account& account) const noexcept;

    async::io_context* loop_;
    memory_budget* budget_;
    /// Posted work may outlive the ledger.
    std::shared_ptr<memory_ledger*> self_ = std::make_shared<memory_ledger*>(this);
    memory_budget::page* page_;
    /// Those that hold something, and have not been evicted.
    boost::intrusive::list<
        memory_account,
        boost::intrusive::member_hook<memory_account, memory_account::hook, &memory_account::in_ledger_>,
        boost::intrusive::constant_time_size<false>>
        accounts_;
    std::int64_t unreviewed_ = 0;
    std::atomic<bool> is_eviction_posted_{false};
};

inline memory_budget& memory_account::budget() const noexcept {
    return ledger_->budget();
}

}  // namespace sluice::detail
