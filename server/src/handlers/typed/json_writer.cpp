#include "plumbing/json_writer.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include <boost/json/visit.hpp>

#include <sluice/server/boost_json.hpp>
#include <sluice/server/typed/json.hpp>

#include "handlers/typed/slots.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {
namespace {

/// Writes values by their types' descriptions.
class typed_writer : public json_writer {
public:
    /// Thrown soon after the text has passed `limit` bytes.
    struct too_long : std::exception {};

    std::size_t limit = SIZE_MAX;

    void write(slot value) {
        switch (value.type->kind) {
            case value_kind::boolean:
                return value.as<bool>() ? put("true") : put("false");
            case value_kind::integer:
                return value.type->is_signed ? write_digits(static_cast<std::int64_t>(load_integer(value)))
                                             : write_digits(load_integer(value));
            case value_kind::number:
                return value.type->bytes == sizeof(double) ? write_float(value.as<double>())
                                                           : write_float(value.as<float>());
            case value_kind::text:
                return write_text(text_of(value));
            case value_kind::enumeration:
                return write_string(enumerator_name(value));
            case value_kind::record:
                return write_record(value);
            case value_kind::list:
                return value.type->is_common_vector
                           ? visit_common_vector(value, [this](const auto& items) { write_vector(items); })
                           : write_items(value);
            case value_kind::map:
                return write_items(value);
            case value_kind::any:
                return write_any(value.as<boost::json::value>());
            default:
                return write_inner(value);
        }
    }

private:
    void check_length(std::size_t coming) const {
        if (flushed_bytes() + coming > limit) [[unlikely]] {
            throw too_long{};
        }
    }

    void write_text(std::string_view text) {
        check_length(text.size());
        write_string(text);
    }

    void write_record(slot record) {
        const type_rules& rules = record.type->rules();
        char before = '{';
        if (!rules.tag_name.empty()) {
            put(std::exchange(before, ','));
            write_string(rules.tag_name);
            put(':');
            write_string(rules.tag_value);
        }
        for (const member_rules& member : rules.members) {
            const slot value = member_slot(record.value, member);
            if (!may_be_empty(*value.type) || !is_left_out(value, rules)) {
                put(std::exchange(before, ','));
                put(member.json_key);
                write(value);
            }
        }
        before == '{' ? put("{}") : put('}');
    }

    static bool is_left_out(slot member, const type_rules& record) {
        bool is_empty = member.type->kind == value_kind::omittable || record.omits_empty;
        member.type->for_each(member.value, [&](slot, slot) { is_empty = false; });
        return is_empty;
    }

    template <class Item>
    [[gnu::noinline, gnu::flatten]] void write_vector(const std::vector<Item>& items) {
        char before = '[';
        for (const Item& item : items) {
            check_length(0);
            put(std::exchange(before, ','));
            if constexpr (std::floating_point<Item>) {
                write_float(item);
            } else if constexpr (std::integral<Item>) {
                write_digits(item);
            } else {
                write_text(item);
            }
        }
        items.empty() ? put("[]") : put(']');
    }

    void write_items(slot container) {
        const bool is_map = container.type->kind == value_kind::map;
        bool is_first = true;
        put(is_map ? '{' : '[');
        container.type->for_each(container.value, [&](slot item, slot key) {
            if (!std::exchange(is_first, false)) {
                check_length(0);
                put(',');
            }
            if (is_map) {
                key.type->kind == value_kind::text ? write(key) : write_string(key_text(key));
                put(':');
            }
            write(item);
        });
        put(is_map ? '}' : ']');
    }

    /// For a container of at most one item.
    [[gnu::noinline]] void write_inner(slot container) {
        if (container.type->kind == value_kind::variant) {
            std::ignore = tag_name_of(*container.type);
        }
        bool is_empty = true;
        container.type->for_each(container.value, [&](slot item, slot) {
            is_empty = false;
            write(item);
        });
        if (is_empty) {
            put("null");
        }
    }

    void write_object(const boost::json::object& members) {
        char before = '{';
        for (const auto& [name, value] : members) {
            put(std::exchange(before, ','));
            write_text(name);
            put(':');
            write_any(value);
        }
        members.empty() ? put("{}") : put('}');
    }

    [[gnu::noinline]] void write_any(const boost::json::value& value) {
        boost::json::visit(
            [this]<class Held>(const Held& held) {
                if constexpr (std::same_as<Held, std::nullptr_t>) {
                    put("null");
                } else if constexpr (std::same_as<Held, boost::json::string>) {
                    write_text(held);
                } else if constexpr (std::same_as<Held, boost::json::object>) {
                    write_object(held);
                } else {
                    write(any_slot(held));
                }
            },
            value);
    }
};

}  // namespace

std::string write_json(slot value) {
    typed_writer writer;
    writer.write(value);
    return writer.finish();
}

response json_answer(const request& req, slot value, std::shared_ptr<void> (*keep)(void*)) {
    const request_data& data = request_data::of(req);
    try {
        typed_writer writer;
        writer.limit = data.off_thread == offload_policy::nothing ? SIZE_MAX : large_body_bytes;
        writer.write(value);
        return {writer.finish(), media::json};
    } catch (const typed_writer::too_long&) {
        if (!may_write_off_thread(*value.type, data.off_thread)) {
            return {write_json(value), media::json};
        }
    }
    // The value is also destroyed by whoever writes it.
    data.write_late_json = [kept = std::make_shared<std::shared_ptr<void>>(keep(value.value)),
                            type = value.type] {
        return write_json({std::exchange(*kept, nullptr).get(), type});
    };
    return {std::string{}, media::json};
}

std::string json_string(std::string_view text) {
    json_writer writer;
    writer.write_string(text);
    return writer.finish();
}

}  // namespace sluice::detail
