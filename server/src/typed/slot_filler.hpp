#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>

#include <sluice/server/detail/shape.hpp>

namespace sluice::detail {

/// The handler of a `boost::json::basic_parser`. It stores each value straight into the target, without
/// building a DOM, and throws a `problem` at the first value that does not fit its type.
class slot_filler {
public:
    using text = boost::json::string_view;
    using error = boost::system::error_code;

    static constexpr std::size_t max_object_size = boost::json::object::max_size();
    static constexpr std::size_t max_array_size = boost::json::array::max_size();
    static constexpr std::size_t max_key_size = boost::json::string::max_size();
    static constexpr std::size_t max_string_size = boost::json::string::max_size();

    explicit slot_filler(slot root) noexcept : root_{root} {}

    bool on_object_begin(error&) { return open(value_kind::map); }
    bool on_object_end(std::size_t, error&) { return close(); }
    bool on_array_begin(error&) { return open(value_kind::list); }
    bool on_array_end(std::size_t, error&) { return close(); }

    bool on_key_part(text part, std::size_t, error&) { return keep(part); }
    bool on_string_part(text part, std::size_t, error&) { return keep(part); }
    bool on_number_part(text part, error&) { return keep(part); }

    bool on_key(text last, std::size_t, error&);
    bool on_string(text last, std::size_t, error&);
    bool on_int64(std::int64_t value, text last, error&);
    bool on_uint64(std::uint64_t value, text last, error&);
    bool on_double(double roughly, text last, error&);
    bool on_bool(bool value, error&);
    bool on_null(error&);

    bool on_document_begin(error&) { return true; }
    bool on_document_end(error&) { return true; }
    bool on_comment_part(text, error&) { return true; }
    bool on_comment(text, error&) { return true; }

private:
    /// An array or object that has begun and not ended.
    struct level {
        slot container;  // Empty within a member that is skipped.
        std::size_t items = 0;
        std::string key{};
        std::vector<bool> given{};  // Which of a record's members were present.
    };

    bool open(value_kind found);
    bool close();
    bool keep(std::string_view part);
    /// Joins the buffered parts of a token with its `last` part. Valid until the next call.
    std::string_view whole(std::string_view last);

    /// Where the value that begins now belongs. Empty if it is skipped.
    slot next_slot();
    template <class Value>
    bool put(value_kind found, std::string_view spelling, Value value);

    /// Names the value that is being read.
    [[nodiscard]] std::string subject() const;

    slot root_;
    std::vector<level> levels_;
    std::string parts_;
    std::string joined_;
};

}  // namespace sluice::detail
