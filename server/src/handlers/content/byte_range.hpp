#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <sluice/server/http/response.hpp>

namespace sluice::detail {

struct byte_range {
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
};

/// The range that a `Range` field selects from `size` bytes. Its length is zero if it is unsatisfiable. A
/// field that is malformed or names several ranges gives nothing, as a server may always send the whole body.
std::optional<byte_range> select_range(std::string_view field_value, std::uint64_t size) noexcept;

/// Makes it the 206 for that part of `size` bytes.
void mark_as_partial(response& answer, byte_range part, std::uint64_t size);
[[nodiscard]] response refuse_range(std::uint64_t size);

}  // namespace sluice::detail
