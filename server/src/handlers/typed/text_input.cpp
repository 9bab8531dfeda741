#include <algorithm>
#include <charconv>

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include <sluice/server/detail/text_input.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/typed/slots.hpp"
#include "handlers/typed/validation.hpp"
#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t max_list_index = 9999;

/// A browser sends empty text for a control that was not filled in.
bool says_something(std::string_view text, const shape& type) {
    return present_shape(type).kind == value_kind::text || !trim(text).empty();
}

/// The values that the input has for one member.
struct given_values {
    struct entry {
        std::size_t index;  // `SIZE_MAX` if the name has none.
        std::size_t arrival;
        std::string_view text;
    };
    boost::container::small_vector<entry, 1> entries;
    bool is_mentioned = false;
    /// A name such as `count[gte]`, which has no meaning here.
    std::string_view odd_name{};
};

/// jQuery and axios write a list as `name[]`, and PHP and qs as `name[0]` or `name.0`.
std::optional<std::string_view> subscript_of(std::string_view key, std::string_view name) {
    if (!key.starts_with(name)) {
        return std::nullopt;
    }
    key.remove_prefix(name.size());
    if (key.starts_with('[') && key.ends_with(']')) {
        return key.substr(1, key.size() - 2);
    }
    // An image button sends where it was clicked.
    const bool is_dotted = key.size() > 1 && key.front() == '.' && key != ".x" && key != ".y";
    return is_dotted ? std::optional{key.substr(1)} : std::nullopt;
}

class pair_reader {
public:
    pair_reader(slot record, std::string_view part, std::string_view whole)
        : record_{record},
          rules_{&record.type->rules()},
          given_(rules_->members.size()),
          errors_{part, whole} {}

    /// Both must outlast `finish`.
    void add(std::string_view key, std::string_view text) {
        if (!collect(key, text) && rules_->refuses_unknown && key != "_charset_" && key != rules_->tag_name) {
            errors_.add_unknown({&root_, key}, *rules_);
        }
    }

    void finish() {
        for (std::size_t index = 0; index < given_.size(); ++index) {
            fill(rules_->members[index], given_[index]);
        }
        if (errors_.count() == 0) {
            apply_checks(record_, rules_->checks, root_, errors_);
        }
        errors_.throw_if_any();
    }

private:
    /// False if it is for no member.
    bool collect(std::string_view key, std::string_view text) {
        const std::vector<member_rules>& members = rules_->members;
        auto member = std::ranges::find(members, key, &member_rules::name);
        std::string_view subscript;
        if (member == members.end()) {
            member = std::ranges::find_if(
                members, [&](const auto& each) { return subscript_of(key, each.name).has_value(); });
            if (member == members.end()) {
                return false;
            }
            subscript = *subscript_of(key, member->name);
        }
        const shape& type = present_shape(*member->type);
        const bool is_list = type.kind == value_kind::list;
        given_values& given = given_[static_cast<std::size_t>(member - members.begin())];
        const std::size_t index =
            subscript.empty() ? SIZE_MAX : from_text<std::size_t>(std::string{subscript}).value_or(SIZE_MAX);
        if (!subscript.empty() && index > max_list_index) {
            given.odd_name = key;
            return true;
        }
        given.is_mentioned = true;
        if (says_something(text, is_list ? type.item() : type)) {
            given.entries.push_back({index, given.entries.size(), text});
        }
        return true;
    }

    void fill(const member_rules& member, given_values& given) {
        const slot target = member_slot(record_.value, member);
        const input_place place{&root_, member.name};
        const std::size_t known_errors = errors_.count();
        if (!given.odd_name.empty()) {
            errors_.add(place,
                        present_shape(*target.type).kind == value_kind::list
                            ? fmt::format("is a list, so its brackets must be empty or hold an index from "
                                          "0 to {}",
                                          max_list_index)
                            : fmt::format("is a single value, and has no part '{:.64}'", given.odd_name));
        } else if (!given.entries.empty()) {
            std::ranges::sort(given.entries, {},
                              [](const auto& each) { return std::pair{each.index, each.arrival}; });
            store(target, {given.entries.data(), given.entries.size()}, place);
            if (member.constraints && errors_.count() == known_errors) {
                validate(target, *member.constraints, place, errors_);
            }
        } else if (given.is_mentioned && can_be_cleared(*target.type)) {
            target.type->add(target.value, 0, [](slot, slot) {});
        } else if (member.is_required) {
            errors_.add_missing(root_, *rules_, member);
        }
    }

    /// Whether an empty value means "clear it", which differs from leaving the member out.
    static bool can_be_cleared(const shape& type) {
        return type.kind == value_kind::omittable &&
               (type.item().kind == value_kind::optional ||
                (type.item().kind == value_kind::list && !type.item().fixed_size));
    }

    void store(slot target, std::span<const given_values::entry> entries, const input_place& place) {
        const shape& type = *target.type;
        if (may_be_empty(type)) {
            type.add(target.value, 0, [&](slot item, slot) { store(item, entries, place); });
        } else if (type.kind != value_kind::list) {
            read_from_text(target, choose(entries, type), place, errors_);
        } else if (const std::vector<std::string_view> items = items_in(entries, target);
                   type.fixed_size.value_or(items.size()) != items.size()) {
            errors_.add(place, fmt::format("must be given {} times, not {}", *type.fixed_size, items.size()));
        } else {
            type.reset(target.value);
            for (std::size_t index = 0; index < items.size(); ++index) {
                type.add(target.value, index, [&](slot item, slot) {
                    read_from_text(item, items[index], {&place, {}, index}, errors_);
                });
            }
        }
    }

    /// A value that is no item as a whole is split at its commas. It leaves anything in `list`.
    static std::vector<std::string_view> items_in(std::span<const given_values::entry> entries, slot list) {
        const auto is_one_item = [list](std::string_view text) {
            input_errors errors{{}, {}};
            list.type->add(list.value, 0, [&](slot item, slot) { read_from_text(item, text, {}, errors); });
            return errors.count() == 0;
        };
        std::vector<std::string_view> items;
        for (const given_values::entry& each : entries) {
            if (each.text.find(',') == std::string_view::npos || list.type->fixed_size == 0 ||
                is_one_item(each.text)) {
                items.push_back(each.text);
                continue;
            }
            for (std::string_view rest = each.text; !rest.empty();) {
                if (const std::string_view item = trim(cut(rest, ',')); !item.empty()) {
                    items.push_back(item);
                }
            }
        }
        return items;
    }

    /// Frameworks put a hidden field before or after a checkbox or a list of choices, with the value that
    /// counts if the user chooses nothing.
    static std::string_view choose(std::span<const given_values::entry> entries, const shape& type) {
        const bool is_flag = wire_shape(type).kind == value_kind::boolean;
        const auto found = std::ranges::find_if(entries, [&](const given_values::entry& each) {
            return is_flag ? bool_from_text(trim(each.text)) != false : !each.text.empty();
        });
        return (found == entries.end() ? entries.front() : *found).text;
    }

    slot record_;
    const type_rules* rules_;
    boost::container::small_vector<given_values, 8> given_;
    input_place root_;
    input_errors errors_;
};

}  // namespace

void read_from_text(slot target, std::string_view text, const input_place& where, input_errors& errors) {
    const auto read_inner = [&](slot item, slot) { read_from_text(item, text, where, errors); };
    const value_kind kind = target.type->kind;
    if (kind == value_kind::converted) {
        convert(target, where, errors, read_inner);
    } else if (!is_scalar(kind)) {
        target.type->add(target.value, 0, read_inner);
    } else if (!parse_scalar(target, text)) {
        // People type blanks around a value, and a plus before a number.
        std::string_view plain = trim(text);
        const bool is_number = kind == value_kind::integer || kind == value_kind::number;
        plain.remove_prefix(is_number && plain.starts_with('+') && !plain.starts_with("+-") ? 1 : 0);
        if (!parse_scalar(target, plain)) {
            errors.add_unfit(where, *target.type);
        }
    }
}

void read_text(std::optional<std::string_view> text, slot target, std::string_view kind,
               std::string_view name) {
    input_errors errors{kind, {}};
    const input_place root;
    if (text && says_something(*text, *target.type)) {
        read_from_text(target, *text, {&root, name}, errors);
    } else if (!may_be_empty(*target.type)) {
        errors.add_missing({&root, name}, *target.type);
    }
    errors.throw_if_any();
}

void read_query(const request& req, slot record) {
    const std::vector<member_rules>& members = record.type->rules().members;
    pair_reader reader{record, "query value", "the query"};
    decoded_texts decoded;
    for (std::string_view rest = request_data::of(req).encoded_query; const auto pair = next_pair(rest);) {
        const std::string_view name = decoded.of(pair->name);
        const auto member =
            pair->is_bare ? std::ranges::find(members, name, &member_rules::name) : members.end();
        const bool is_flag = member != members.end() && wire_shape(*member->type).kind == value_kind::boolean;
        reader.add(name, is_flag ? "true" : decoded.of(pair->value));  // As in `?verbose`.
    }
    reader.finish();
}

void read_form_fields(const text_pairs& fields, slot record) {
    pair_reader reader{record, "form field", "the form"};
    for (const auto& [name, text] : fields) {
        reader.add(name, text);
    }
    reader.finish();
}

}  // namespace sluice::detail
