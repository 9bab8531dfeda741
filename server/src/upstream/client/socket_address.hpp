#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <sys/socket.h>

namespace sluice::detail {

/// An IP address with a port, or the path of a Unix socket.
class socket_address {
public:
    socket_address(const void* native, socklen_t size) noexcept;

    /// Nothing if `host` is a name.
    [[nodiscard]] static std::optional<socket_address> parse(const std::string& host, std::uint16_t port);
    [[nodiscard]] static socket_address of_path(const std::string& path) noexcept;

    [[nodiscard]] int family() const noexcept { return storage_.ss_family; }
    [[nodiscard]] const sockaddr* native() const noexcept {
        return reinterpret_cast<const sockaddr*>(&storage_);
    }
    [[nodiscard]] socklen_t size() const noexcept { return size_; }
    /// The 4 or 16 bytes of an IP address.
    [[nodiscard]] std::string_view ip_bytes() const noexcept;
    /// Without the port.
    [[nodiscard]] std::string text() const;

    bool operator==(const socket_address& other) const noexcept;

private:
    sockaddr_storage storage_{};
    socklen_t size_;
};

}  // namespace sluice::detail
