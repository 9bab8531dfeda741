#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice::detail {

struct byte_range {
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
};

/// What a `Range` field selects of `size` bytes; its length is zero if it lies beyond them. A field that is
/// malformed or names several ranges gives nothing, as a server may answer any with the whole.
std::optional<byte_range> select_range(std::string_view field_value, std::uint64_t size) noexcept;

}  // namespace sluice::detail
