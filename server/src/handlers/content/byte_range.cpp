#include "handlers/content/byte_range.hpp"

#include <charconv>

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

/// Saturates if the number is too large.
std::optional<std::uint64_t> read_position(std::string_view digits) noexcept {
    std::uint64_t position = UINT64_MAX;
    const char* const end = digits.data() + digits.size();
    if (digits.empty() || std::from_chars(digits.data(), end, position).ptr != end) {
        return std::nullopt;
    }
    return position;
}

}  // namespace

std::optional<byte_range> select_range(std::string_view field_value, std::uint64_t size) noexcept {
    const std::string_view unit = trim(cut(field_value, '='));
    if (size == 0 || !equals_ignoring_case(unit, "bytes") ||
        field_value.find('-') == std::string_view::npos) {
        return std::nullopt;
    }
    const std::string_view before_dash = trim(cut(field_value, '-'));
    const std::string_view after_dash = trim(field_value);
    if (before_dash.empty()) {
        const auto count = read_position(after_dash);
        if (!count) {
            return std::nullopt;
        }
        const std::uint64_t length = std::min(*count, size);
        return byte_range{size - length, length};
    }
    const auto first = read_position(before_dash);
    const auto last = after_dash.empty() ? UINT64_MAX : read_position(after_dash);
    if (!first || !last || *last < *first) {
        return std::nullopt;
    }
    return *first < size ? byte_range{*first, std::min(*last, size - 1) - *first + 1} : byte_range{};
}

void mark_as_partial(response& answer, byte_range part, std::uint64_t size) {
    answer.set_status(status::partial_content)
        .set_header("Content-Range",
                    fmt::format("bytes {}-{}/{}", part.offset, part.offset + part.length - 1, size));
}

response refuse_range(std::uint64_t size) {
    return response{problem{status::range_not_satisfiable}}.set_header("Content-Range",
                                                                       fmt::format("bytes */{}", size));
}

}  // namespace sluice::detail
