#pragma once

#include <string_view>

#include <nghttp2/nghttp2.h>

namespace sluice::detail {

inline std::string_view as_text(const std::uint8_t* bytes, std::size_t size) noexcept {
    return {reinterpret_cast<const char*>(bytes), size};
}

/// Without `flags`, nghttp2 copies both, and puts the name into lower case.
inline nghttp2_nv name_and_value(std::string_view name, std::string_view value,
                                 std::uint8_t flags = 0) noexcept {
    const auto bytes = [](std::string_view text) {
        return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
    };
    return {bytes(name), bytes(value), name.size(), value.size(), flags};
}

}  // namespace sluice::detail
