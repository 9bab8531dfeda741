#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

/// An IPv6 address, or an IPv4 one mapped into those. All zeros is none.
struct ip_address {
    std::array<std::uint8_t, 16> bytes{};

    [[nodiscard]] static std::optional<ip_address> parse(std::string_view text);
    /// That of a connected socket's other end.
    [[nodiscard]] static ip_address of_peer(int socket) noexcept;

    [[nodiscard]] bool is_v4() const noexcept;
    /// As people write it. Empty for none.
    [[nodiscard]] std::string text() const;

    bool operator==(const ip_address&) const = default;
};

/// Who is at the other end of a connection.
struct peer_info {
    ip_address address;
};

}  // namespace sluice::detail
