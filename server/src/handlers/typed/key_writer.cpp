#include <algorithm>
#include <vector>

#include <boost/json/visit.hpp>

#include <sluice/server/boost_json.hpp>
#include <sluice/server/detail/cache_key.hpp>

#include "handlers/typed/slots.hpp"

// JSON would not do for a key: it writes all invalid bytes alike, and NaN as it writes null.

namespace sluice::detail {

namespace {

void add_count_to_key(std::string& key, std::size_t count) {
    for (; count >= 0x80; count >>= 7U) {
        key += static_cast<char>(count | 0x80U);
    }
    key += static_cast<char>(count);
}

template <class Item>
void add_vector_to_key(std::string& key, const std::vector<Item>& items) {
    add_count_to_key(key, items.size());
    if constexpr (std::is_arithmetic_v<Item>) {
        key.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item));
    } else {
        std::ranges::for_each(items, [&key](const Item& each) { add_to_key(key, each); });
    }
}

void add_items_to_key(std::string& key, slot container) {
    const shape& type = *container.type;
    std::vector<std::string> unordered;
    type.for_each(container.value, [&](slot item, slot name) {
        std::string& target = type.is_unordered ? unordered.emplace_back() : key;
        target += '+';
        if (type.kind == value_kind::map) {
            add_to_key(target, name);
        } else if (type.kind == value_kind::variant) {
            const auto is_held = [&](shape::getter each) { return &each() == item.type; };
            add_count_to_key(target,
                             static_cast<std::size_t>(std::ranges::find_if(type.alternatives, is_held) -
                                                      type.alternatives.begin()));
        }
        add_to_key(target, item);
    });
    std::ranges::sort(unordered);
    std::ranges::for_each(unordered, [&key](const std::string& each) { key += each; });
    key += '.';
}

/// An object keeps the order of its members, which a handler can see.
void add_any_to_key(std::string& key, const boost::json::value& value) {
    key += static_cast<char>(value.kind());
    boost::json::visit(
        [&key]<class Held>(const Held& held) {
            if constexpr (std::same_as<Held, boost::json::string>) {
                add_to_key(key, std::string_view{held});
            } else if constexpr (std::same_as<Held, boost::json::object>) {
                add_count_to_key(key, held.size());
                for (const auto& [name, member] : held) {
                    add_to_key(key, std::string_view{name});
                    add_any_to_key(key, member);
                }
            } else if constexpr (!std::same_as<Held, std::nullptr_t>) {
                add_to_key(key, any_slot(held));
            }
        },
        value);
}

}  // namespace

void add_to_key(std::string& key, std::string_view text) {
    add_count_to_key(key, text.size());
    key += text;
}

void add_to_key(std::string& key, slot value) {
    const shape& type = *value.type;
    if (type.kind == value_kind::boolean) {
        key += value.as<bool>() ? '1' : '0';
    } else if (type.kind == value_kind::text) {
        add_to_key(key, text_of(value));
    } else if (is_scalar(type.kind)) {
        key.append(static_cast<const char*>(value.value), type.bytes);
    } else if (type.kind == value_kind::record) {
        for (const member_rules& member : type.rules().members) {
            add_to_key(key, member_slot(value.value, member));
        }
    } else if (type.kind == value_kind::any) {
        add_any_to_key(key, value.as<boost::json::value>());
    } else if (type.is_common_vector) {
        visit_common_vector(value, [&key](const auto& items) { add_vector_to_key(key, items); });
    } else {
        add_items_to_key(key, value);
    }
}

void add_to_key(std::string& key, std::span<const upload> files) {
    add_count_to_key(key, files.size());
    for (const upload& each : files) {
        add_to_key(key, each.field());
        add_to_key(key, each.filename());
        add_to_key(key, each.content_type());
        add_to_key(key, each.bytes());
    }
}

void add_to_key(std::string& key, const form_data& sent) {
    add_count_to_key(key, sent.fields.size());
    for (const auto& [name, value] : sent.fields) {
        add_to_key(key, name);
        add_to_key(key, value);
    }
    add_to_key(key, sent.files);
}

}  // namespace sluice::detail
