#include "upstream/client/address_book.hpp"

namespace sluice::detail {

namespace {

constexpr std::chrono::seconds lookup_interval{10};
/// After this long, a call waits for a look-up. It is also how long a name that has gone keeps its addresses.
constexpr std::chrono::seconds max_age_of_addresses{30};
constexpr std::chrono::milliseconds memory_of_failure{250};
/// Another look-up is begun beside one that takes longer.
constexpr std::chrono::seconds patience_for_lookup{1};

}  // namespace

address_book::address_book(async::io_context& loop, name_query query, lookup_allowance allowance,
                           async::unique_function<void()> on_change)
    : loop_{&loop},
      query_{std::move(query)},
      allowance_{std::move(allowance)},
      on_change_{std::move(on_change)} {}

void address_book::fix(const socket_address& only) {
    addresses_ = {only};
    is_fixed_ = true;
}

bool address_book::is_current() {
    if (is_fixed_) {
        return true;
    }
    if (!addresses_.empty() && loop_->recent_now() - checked_at_ < max_age_of_addresses) {
        ask_unless_asked_within(lookup_interval);
        return true;
    }
    if (!failure()) {
        ask_unless_asked_within({});
    }
    return false;
}

void address_book::refresh_soon() {
    if (!is_fixed_) {
        ask_unless_asked_within(memory_of_failure);
    }
}

void address_book::on_tick() {
    if (running_.empty() || loop_->recent_now() - unanswered_since_ < patience_for_lookup) {
        return;
    }
    checked_at_ = loop_->recent_now();  // Old addresses are better than none.
    on_change_();
}

const upstream_error* address_book::failure() const noexcept {
    return failure_ && loop_->recent_now() - checked_at_ < memory_of_failure ? &*failure_ : nullptr;
}

void address_book::ask_unless_asked_within(async::duration recently) {
    const async::time_point now = loop_->recent_now();
    if ((asked_at_ && now - *asked_at_ < recently) ||
        (!running_.empty() && (now - *asked_at_ < patience_for_lookup || !allowance_.has_room()))) {
        return;
    }
    asked_at_ = now;
    unanswered_since_ = running_.empty() ? now : unanswered_since_;
    failure_.reset();
    const auto place = std::make_shared<std::list<name_lookup>::iterator>();
    *place = running_.emplace(running_.end(), *loop_, query_, allowance_,
                              [this, place](lookup_result result) { on_result(*place, std::move(result)); });
}

void address_book::on_result(std::list<name_lookup>::iterator lookup, lookup_result result) {
    // An old look-up that fails says nothing of a newer one.
    const bool is_outdated = result.failure && std::next(lookup) != running_.end();
    running_.erase(running_.begin(), std::next(lookup));
    if (is_outdated) {
        return;
    }
    checked_at_ = loop_->recent_now();
    failure_ = std::move(result.failure);
    if (!failure_) {
        addresses_ = std::move(result.addresses);
        found_at_ = checked_at_;
    } else if (!result.is_transient && checked_at_ - found_at_ >= max_age_of_addresses) {
        addresses_.clear();
    }
    on_change_();
}

}  // namespace sluice::detail
