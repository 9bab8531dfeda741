// How `json_reader` chooses the alternative of a variant.

#include <algorithm>

#include <fmt/format.h>

#include "handlers/typed/json_reader.hpp"
#include "handlers/typed/slots.hpp"

namespace sluice::detail {
namespace {

/// Whether the type is written as the kind of value that begins with this byte.
bool is_written_from(const shape& type, char first) {
    const shape& wire = wire_shape(type);
    switch (wire.kind) {
        case value_kind::boolean:
            return first == 't' || first == 'f';
        case value_kind::integer:
        case value_kind::number:
            return begins_json_number(first);
        case value_kind::text:
        case value_kind::enumeration:
            return first == '"';
        case value_kind::list:
            return first == '[';
        case value_kind::variant:
            return std::ranges::any_of(
                wire.alternatives, [first](shape::getter each) { return is_written_from(each(), first); });
        default:
            return first == '{' || wire.kind == value_kind::any;
    }
}

}  // namespace

void json_reader::read_variant(slot target, const input_place& where) {
    const std::span<const shape::getter> all = target.type->alternatives;
    const char first = in_.peek();
    const auto may_fit = [first](shape::getter each) { return is_written_from(each(), first); };
    const std::string_view tag_name = tag_name_of(*target.type);
    const auto count = std::ranges::count_if(all, may_fit);
    if (count == 0) {
        skip_unfit(*target.type, where);
    } else if (first == '{' && !tag_name.empty()) {
        read_tagged(target, tag_name, where);
    } else if (count == 1) {
        read_alternative(target, static_cast<std::size_t>(std::ranges::find_if(all, may_fit) - all.begin()),
                         where);
    } else if (first == '[' ? !read_one_of_lists(target, where) : !read_one_of_scalars(target, where)) {
        skip();
        errors_.add_unfit(where, *target.type);
    }
}

void json_reader::read_alternative(slot target, std::size_t index, const input_place& where) {
    target.type->add(target.value, index, [&](slot item, slot) { read(item, where); });
}

void json_reader::read_tagged(slot target, std::string_view name, const input_place& where) {
    const std::optional<std::string> tag = find_tag(name);
    std::vector<std::string_view> choices;
    const std::span<const shape::getter> all = target.type->alternatives;
    for (std::size_t index = 0; index < all.size(); ++index) {
        if (all[index]().kind == value_kind::record && all[index]().rules().tag_value == tag) {
            return read_alternative(target, index, where);
        }
    }
    for (const shape::getter each : all) {
        if (each().kind == value_kind::record) {
            choices.emplace_back(each().rules().tag_value);
        }
    }
    skip();
    errors_.add({&where, name}, fmt::format("{}must be one of '{}'", tag ? "" : "is missing; it ",
                                            fmt::join(choices, "', '")));
}

/// If none fits, it takes the one that fits for the longest, whose errors say the most.
bool json_reader::read_one_of_lists(slot target, const input_place& where) {
    const json_scanner start = in_;
    const char* furthest = start.position();
    std::optional<std::size_t> chosen;
    bool fits = false;
    for (std::size_t index = 0; !fits && index < target.type->alternatives.size(); ++index, in_ = start) {
        fits = take_exactly(target.type->alternatives[index]());
        if (fits || in_.position() > furthest) {
            chosen = index;
            furthest = in_.position();
        } else if (in_.position() == furthest) {
            chosen.reset();
        }
    }
    if (chosen) {
        read_alternative(target, *chosen, where);
    }
    return chosen.has_value();
}

/// It first tries the closest kinds: an integer for a whole number, and for a string, all but plain text.
bool json_reader::read_one_of_scalars(slot target, const input_place& where) {
    const char first = in_.peek();
    const bool is_whole = begins_json_number(first) && is_whole_number(json_scanner{in_}.word());
    for (const bool wants_closest : {true, false}) {
        for (std::size_t index = 0; index < target.type->alternatives.size(); ++index) {
            const shape& type = target.type->alternatives[index]();
            const bool is_closest =
                type.kind != value_kind::text && (wire_shape(type).kind == value_kind::integer) == is_whole;
            if (is_closest != wants_closest || !is_written_from(type, first)) {
                continue;
            }
            json_reader trial{in_};
            trial.read_alternative(target, index, where);
            if (trial.errors_.count() == 0) {
                in_ = trial.in_;
                return true;
            }
        }
    }
    return false;
}

bool json_reader::take_exactly(const shape& type) {
    if (may_be_empty(type) && in_.take("null")) {
        return true;
    }
    const shape& wire = wire_shape(type);
    if (!is_written_from(wire, in_.peek())) {
        return false;
    }
    const json_scanner start = in_;
    bool fits = true;
    if (wire.kind == value_kind::list) {
        std::size_t count = 0;
        for (bool more = in_.open(']'); more; more = in_.has_more(']'), ++count) {
            if (!take_exactly(wire.item())) {
                return false;
            }
        }
        return count == wire.fixed_size.value_or(count);
    }
    if (wire.kind == value_kind::variant) {
        fits = std::ranges::any_of(wire.alternatives, [&](shape::getter each) {
            in_ = start;
            return take_exactly(each());
        });
    } else if (wire.kind == value_kind::integer) {
        fits = is_whole_number(in_.word());
    } else if (wire.kind == value_kind::enumeration) {
        fits = std::ranges::count(wire.rules().enumerators, in_.string(room_), &enumerator_rules::name) > 0;
    } else {
        fits = wire.kind != value_kind::record || wire.rules().tag_name.empty() ||
               find_tag(wire.rules().tag_name) == wire.rules().tag_value;
        skip();
    }
    in_ = fits ? in_ : start;
    return fits;
}

std::optional<std::string> json_reader::find_tag(std::string_view name) {
    if (const auto noted = tags_.extract(in_.position()); noted && noted.mapped().name == name) {
        return std::move(noted.mapped().value);
    }
    const json_scanner start = in_;
    std::optional<std::string> tag;
    for (bool more = in_.open('}'); more && !tag; more = tag || in_.has_more('}')) {
        if (in_.key(room_) == name) {
            tag = in_.peek() == '"' ? in_.string(room_) : "";
        } else {
            skip(name);
        }
    }
    in_ = start;
    return tag;
}

}  // namespace sluice::detail
