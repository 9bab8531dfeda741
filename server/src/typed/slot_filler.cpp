#include "typed/slot_filler.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <sluice/server/boost_json.hpp>

#include "typed/slots.hpp"

namespace sluice::detail {
namespace {

/// Whether a JSON value of the kind `found` can be meant for a type of the kind `wanted`.
bool can_fill(value_kind found, value_kind wanted) noexcept {
    return found == wanted || (found == value_kind::number && wanted == value_kind::integer) ||
           (found == value_kind::text && wanted == value_kind::enumeration) ||
           (found == value_kind::map && wanted == value_kind::record);
}

/// The fallback for a number that did not parse as the target type: 2.0 and 1e3 are integers, and a value too
/// small for a float is zero.
bool parse_as_whole(slot target, double value) {
    constexpr double exact_below = 0x1p53;
    const bool is_whole = std::trunc(value) == value && std::abs(value) < exact_below;
    const bool vanishes = target.type->kind == value_kind::number && std::abs(value) < 1;
    return (is_whole || vanishes) &&
           target.type->parse(target.value, std::to_string(static_cast<std::int64_t>(value)));
}

/// The client chooses the keys of a map, so error messages truncate them.
std::string shown_key(std::string_view key) {
    constexpr std::size_t most = 64;
    std::string shown{key.substr(0, most)};
    std::ranges::replace(shown, '\0', '?');
    return key.size() > most ? shown + "..." : shown;
}

}  // namespace

template <class Value>
bool slot_filler::put(value_kind found, std::string_view spelling, Value value) {
    const slot place = next_slot();
    if (!place.value) {
        return true;
    }
    const slot target = engage(place);
    if (target.type->kind == value_kind::any) {
        *static_cast<boost::json::value*>(target.value) = value;
        return true;
    }
    if (can_fill(found, target.type->kind)) {
        if (target.type->parse(target.value, spelling)) {
            return true;
        }
        if constexpr (one_of<Value, double, std::int64_t>) {
            if (parse_as_whole(target, static_cast<double>(value))) {
                return true;
            }
        }
    }
    refuse_unfit(subject(), *target.type);
}

bool slot_filler::on_key(text last, std::size_t, error&) {
    levels_.back().key = whole(last);
    return true;
}

bool slot_filler::on_string(text last, std::size_t, error&) {
    const std::string_view value = whole(last);
    return put(value_kind::text, value, value);
}

bool slot_filler::on_int64(std::int64_t value, text last, error&) {
    return put(value_kind::number, whole(last), value);
}

bool slot_filler::on_uint64(std::uint64_t value, text last, error&) {
    return put(value_kind::number, whole(last), value);
}

bool slot_filler::on_double(double roughly, text last, error&) {
    // Boost.JSON's own conversion can be wrong in the last digits.
    const std::string_view spelling = whole(last);
    const std::optional<double> exact = from_text<double>(std::string{spelling});
    if (!exact && !(std::abs(roughly) < 1)) {
        std::ignore = next_slot();
        throw problem{status::bad_request, subject() + " is a number that is out of range"};
    }
    return put(value_kind::number, spelling, exact.value_or(0));
}

bool slot_filler::on_bool(bool value, error&) {
    return put(value_kind::boolean, value ? "true" : "false", value);
}

bool slot_filler::on_null(error&) {
    if (const slot target = next_slot(); target.value) {
        if (target.type->kind != value_kind::optional && target.type->kind != value_kind::any) {
            refuse_unfit(subject(), *target.type);
        }
        target.type->reset(target.value);
    }
    return true;
}

bool slot_filler::open(value_kind found) {
    const slot place = next_slot();
    if (!place.value) {
        levels_.push_back({});
        return true;
    }
    slot target = engage(place);
    if (target.type->kind == value_kind::any) {
        auto& any = *static_cast<boost::json::value*>(target.value);
        target = found == value_kind::list ? slot_of(any.emplace_array()) : slot_of(any.emplace_object());
    } else if (can_fill(found, target.type->kind)) {
        target.type->reset(target.value);
    } else {
        refuse_unfit(subject(), *target.type);
    }
    levels_.push_back({.container = target, .given = std::vector<bool>(target.type->members.size())});
    return true;
}

bool slot_filler::close() {
    level& ending = levels_.back();
    for (std::size_t index = 0; index < ending.given.size(); ++index) {
        const shape::member& member = ending.container.type->members[index];
        if (!ending.given[index] && is_required(member, member_slot(ending.container.value, member))) {
            ending.key = member.name;
            refuse_missing(subject(), member.type());
        }
    }
    levels_.pop_back();
    return true;
}

bool slot_filler::keep(std::string_view part) {
    parts_ += part;
    return true;
}

std::string_view slot_filler::whole(std::string_view last) {
    if (parts_.empty()) {
        return last;
    }
    joined_.swap(parts_);
    parts_.clear();
    return joined_ += last;
}

slot slot_filler::next_slot() {
    if (levels_.empty()) {
        return root_;
    }
    level& inner = levels_.back();
    ++inner.items;
    if (!inner.container.value) {
        return {};
    }
    if (inner.container.type->kind != value_kind::record) {
        return add_item(inner.container, inner.key);
    }
    const auto members = inner.container.type->members;
    const auto found = std::ranges::find(members, inner.key, &shape::member::name);
    if (found == members.end()) {
        return {};
    }
    inner.given[static_cast<std::size_t>(found - members.begin())] = true;
    return member_slot(inner.container.value, *found);
}

std::string slot_filler::subject() const {
    std::string trail;
    for (const level& each : levels_) {
        if (!each.container.value) {
            break;
        }
        trail += each.container.type->kind == value_kind::list
                     ? fmt::format("[{}]", each.items - 1)
                     : fmt::format("{}{}", trail.empty() ? "" : ".", shown_key(each.key));
    }
    return levels_.empty() ? "the JSON" : fmt::format("the field '{}'", trail);
}

}  // namespace sluice::detail
