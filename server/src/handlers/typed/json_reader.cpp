#include "handlers/typed/json_reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <sluice/server/boost_json.hpp>

#include "handlers/typed/slots.hpp"
#include "handlers/typed/validation.hpp"
#include "http/limits.hpp"
#include "http/problem_notes.hpp"

namespace sluice::detail {
namespace {

/// What kind of value begins with this byte.
std::string_view kind_in_words(char first) noexcept {
    switch (first) {
        case '"':
            return "a string";
        case '{':
            return "an object";
        case '[':
            return "an array";
        case 't':
        case 'f':
            return "a boolean";
        case 'n':
            return "null";
        default:
            return "a number";
    }
}

/// Whether `null` is a value of the type, or must be refused by it.
bool takes_null_itself(const shape& type) {
    return may_be_empty(type) || type.kind == value_kind::any ||
           (type.kind == value_kind::converted && takes_null_itself(type.item()));
}

}  // namespace

void read_json(std::string_view text, slot target) {
    try {
        json_reader{{text, limits{}.json_depth, "the limit"}}.read_document(target);
    } catch (problem& invalid) {
        std::shared_ptr<const problem_notes>& notes = problem_notes::of(invalid);
        notes = std::make_shared<problem_notes>(problem_notes{std::string{text}, notes ? notes->advice : ""});
        throw;
    }
}

void json_reader::read_document(slot target) {
    read(target, {});
    in_.expect_end();
    errors_.throw_if_any();
}

void json_reader::read(slot target, const input_place& where) {
    switch (target.type->kind) {
        case value_kind::text:
            if (in_.peek() != '"') {
                return skip_unfit(*target.type, where);
            }
            target.as<std::string>() = std::string{in_.string(room_)};
            return;
        case value_kind::number:
            if (!(target.type->bytes == sizeof(double) ? in_.take_number(target.as<double>())
                                                       : in_.take_number(target.as<float>()))) {
                read_scalar(target, where);
            }
            return;
        case value_kind::integer:
            return read_integer(target, where);
        case value_kind::converted:
            return read_converted(target, where);
        case value_kind::optional:
        case value_kind::omittable:
            if (target.type->kind == value_kind::omittable || !in_.take("null")) {
                target.type->add(target.value, 0, [&](slot item, slot) { read(item, where); });
            }
            return;
        case value_kind::list:
            return in_.peek() == '[' ? read_list(target, where) : skip_unfit(*target.type, where);
        case value_kind::map:
            return in_.peek() == '{' ? read_map(target, where) : skip_unfit(*target.type, where);
        case value_kind::record:
            return in_.peek() == '{' ? read_record(target, where) : skip_unfit(*target.type, where);
        case value_kind::variant:
            return read_variant(target, where);
        case value_kind::any:
            return read_any(target, where);
        default:
            return read_scalar(target, where);
    }
}

inline void json_reader::read_integer(slot target, const input_place& where) {
    std::int64_t value = 0;
    if (!in_.take_number(value)) {
        read_scalar(target, where);
    } else if (value < min_integer(*target.type) || std::cmp_greater(value, max_integer(*target.type))) {
        errors_.add_unfit(where, *target.type);
    } else {
        store_integer(target, static_cast<std::uint64_t>(value));
    }
}

[[gnu::noinline]] void json_reader::read_scalar(slot target, const input_place& where) {
    const value_kind kind = target.type->kind;
    const char first = in_.peek();
    if (kind == value_kind::boolean && (first == 't' || first == 'f')) {
        target.as<bool>() = in_.word().front() == 't';
    } else if (kind != value_kind::boolean && kind != value_kind::enumeration && begins_json_number(first)) {
        if (!parse_scalar(target, in_.word())) {
            errors_.add_unfit(where, *target.type);
        }
    } else if (kind != value_kind::boolean && first == '"') {
        // Protobuf and JavaScript send a large number as a string, because a double would round it.
        const std::string_view text = in_.string(room_);
        if (kind != value_kind::enumeration && (text.empty() || json_number_length(text) < text.size())) {
            errors_.add_unfit(where, *target.type, kind_in_words(first));
        } else if (!parse_scalar(target, text)) {
            errors_.add_unfit(where, *target.type);
        }
    } else {
        skip_unfit(*target.type, where);
    }
}

void json_reader::read_converted(slot target, const input_place& where) {
    const char first = in_.peek();
    if (target.type->item().kind == value_kind::text && first != '"') {
        skip_unfit(*target.type, where);
    } else {
        convert(target, where, errors_, [&](slot wire, slot) { read(wire, where); });
    }
}

template <class Item>
void json_reader::read_vector(std::vector<Item>& items, const input_place& where) {
    for (bool more = in_.open(']'); more; more = in_.has_more(']')) {
        if (items.empty()) {
            items.reserve(4);  // Most lists are short.
        }
        if constexpr (std::same_as<Item, std::string>) {
            if (in_.peek() == '"') {
                items.emplace_back(in_.string(room_));
                continue;
            }
        } else if (Item item{}; in_.take_number(item)) {
            items.push_back(item);
            continue;
        }
        const input_place place{&where, {}, items.size()};
        read(slot_of(items.emplace_back()), place);
    }
}

void json_reader::read_list(slot target, const input_place& where) {
    if (target.type->is_common_vector) {
        visit_common_vector(target, [&](auto& items) { read_vector(items, where); });
        return;
    }
    const std::size_t room = target.type->fixed_size.value_or(SIZE_MAX);
    input_place place{&where, {}, 0};
    const auto read_item = [&](slot item, slot) { read(item, place); };
    for (bool more = in_.open(']'); more; more = in_.has_more(']'), ++place.index) {
        if (place.index < room) {
            target.type->add(target.value, place.index, read_item);
        } else {
            skip();
        }
    }
    if (target.type->fixed_size && place.index != room) {
        errors_.add_unfit(where, *target.type, fmt::format("one of {}", place.index));
    }
}

void json_reader::read_map(slot target, const input_place& where) {
    std::string room;
    for (bool more = in_.open('}'); more; more = in_.has_more('}')) {
        const input_place place{&where, in_.key(room)};
        target.type->add(target.value, 0, [&](slot item, slot key) {
            if (input_errors of_key{"key", ""};
                read_from_text(key, place.key, place, of_key), of_key.count() > 0) {
                errors_.add(place, "has a name that must be " + expectation(*key.type));
            }
            read(item, place);
        });
    }
}

void json_reader::read_record(slot target, const input_place& where) {
    const type_rules& rules = target.type->rules();
    const std::vector<member_rules>& members = rules.members;
    const std::size_t known_errors = errors_.count();
    member_set given;
    std::size_t next = 0;
    std::string room;
    for (bool more = in_.open('}'); more; more = in_.has_more('}')) {
        // Members mostly come in the order of the struct.
        if (next < members.size() && in_.take(members[next].json_key)) {
            read_member(target.value, rules, next++, given, where);
            continue;
        }
        const std::string_view name = in_.key(room);
        if (const auto found = std::ranges::find(members, name, &member_rules::name);
            found != members.end()) {
            next = static_cast<std::size_t>(found - members.begin());
            read_member(target.value, rules, next++, given, where);
        } else {
            read_other_member(rules, {&where, name});
        }
    }
    for (std::size_t index = 0; index < members.size(); ++index) {
        if (!given[index] && members[index].is_required) {
            errors_.add_missing(where, rules, members[index]);
        }
    }
    if (!rules.checks.empty() && errors_.count() == known_errors) {
        apply_checks(target, rules.checks, where, errors_);
    }
}

inline void json_reader::read_member(void* record, const type_rules& rules, std::size_t index,
                                     member_set& given, const input_place& where) {
    const member_rules& member = rules.members[index];
    const slot target = member_slot(record, member);
    const input_place place{&where, member.name};
    // Python's None and Go's nil stand for a member that is left out.
    const bool is_absent =
        in_.peek() == 'n' && !member.is_required && !takes_null_itself(*target.type) && in_.take("null");
    if (is_absent && !given[index]) {
        return;
    }
    given[index] = true;
    if (!is_scalar(target.type->kind)) {
        target.type->reset(target.value);
    }
    if (is_absent) {  // The last value of a repeated name counts, so the default must come back.
        read_json(write_json(member_slot(rules.sample, member)), target);
        return;
    }
    const std::size_t known_errors = errors_.count();
    read(target, place);
    if (member.constraints && errors_.count() == known_errors) {
        validate(target, *member.constraints, place, errors_);
    }
}

void json_reader::read_other_member(const type_rules& record, const input_place& where) {
    if (!record.tag_name.empty() && where.key == record.tag_name) {
        if (in_.peek() == '"' ? in_.string(room_) != record.tag_value : (skip(), true)) {
            errors_.add(where, fmt::format("must be '{}'", record.tag_value));
        }
        return;
    }
    skip();
    if (record.refuses_unknown) {
        errors_.add_unknown(where, record);
    }
}

void json_reader::read_any(slot target, const input_place& where) {
    auto& value = target.as<boost::json::value>();
    const char first = in_.peek();
    if (first == '{') {
        boost::json::object& members = value.emplace_object();
        std::string room;
        for (bool more = in_.open('}'); more; more = in_.has_more('}')) {
            if (members.empty()) {
                members.reserve(4);
            }
            const std::string_view name = in_.key(room);
            read_any(slot_of(members[name]), {&where, name});
        }
    } else if (first == '[') {
        boost::json::array& items = value.emplace_array();
        for (bool more = in_.open(']'); more; more = in_.has_more(']')) {
            const input_place place{&where, {}, items.size()};
            read_any(slot_of(items.emplace_back(nullptr)), place);
        }
    } else if (first == '"') {
        value = in_.string(room_);
    } else if (std::int64_t whole = 0; in_.take_number(whole)) {
        value = whole;
    } else if (const std::string_view word = in_.word(); !begins_json_number(first)) {
        value = first == 'n' ? boost::json::value{} : boost::json::value(first == 't');
    } else if (!(is_whole_number(word) && (parse_scalar(slot_of(value.emplace_int64()), word) ||
                                           parse_scalar(slot_of(value.emplace_uint64()), word))) &&
               !parse_scalar(slot_of(value.emplace_double()), word)) {
        errors_.add(where, "is a number that is out of range");
    }
}

[[gnu::noinline]] void json_reader::skip_unfit(const shape& expected, const input_place& where) {
    const char first = in_.peek();
    skip();
    errors_.add_unfit(where, expected, kind_in_words(first));
}

void json_reader::skip(std::string_view tag_name) {
    const char first = in_.peek();
    if (first == '"') {
        std::ignore = in_.string(room_);
    } else if (first == '[') {
        for (bool more = in_.open(']'); more; more = in_.has_more(']')) {
            skip(tag_name);
        }
    } else if (first == '{') {
        const char* const object = in_.position();
        bool is_first = true;  // A tag that comes first is as quick to find again.
        for (bool more = in_.open('}'); more; more = in_.has_more('}'), is_first = false) {
            if (in_.key(room_) == tag_name && !tag_name.empty() && !is_first && in_.peek() == '"') {
                tags_.try_emplace(object, found_tag{tag_name, std::string{in_.string(room_)}});
            } else {
                skip(tag_name);
            }
        }
    } else {
        std::ignore = in_.word();
    }
}

}  // namespace sluice::detail
