#include "upstream/client/socket_address.hpp"

#include <array>
#include <cstring>

#include <arpa/inet.h>
#include <sys/un.h>

namespace sluice::detail {

socket_address::socket_address(const void* native, socklen_t size) noexcept : size_{size} {
    std::memcpy(&storage_, native, size);
}

std::optional<socket_address> socket_address::parse(const std::string& host, std::uint16_t port) {
    if (sockaddr_in v4{}; ::inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1) {
        v4.sin_family = AF_INET;
        v4.sin_port = htons(port);
        return socket_address{&v4, sizeof v4};
    }
    if (sockaddr_in6 v6{}; ::inet_pton(AF_INET6, host.c_str(), &v6.sin6_addr) == 1) {
        v6.sin6_family = AF_INET6;
        v6.sin6_port = htons(port);
        return socket_address{&v6, sizeof v6};
    }
    return std::nullopt;
}

socket_address socket_address::of_path(const std::string& path) noexcept {
    sockaddr_un local{};
    local.sun_family = AF_UNIX;
    path.copy(&local.sun_path[0], sizeof local.sun_path - 1);
    return {&local, sizeof local};
}

std::string_view socket_address::ip_bytes() const noexcept {
    const auto* const bytes = reinterpret_cast<const char*>(&storage_);
    return family() == AF_INET ? std::string_view{bytes + offsetof(sockaddr_in, sin_addr), 4}
                               : std::string_view{bytes + offsetof(sockaddr_in6, sin6_addr), 16};
}

std::string socket_address::text() const {
    if (family() == AF_UNIX) {
        return reinterpret_cast<const char*>(&storage_) + offsetof(sockaddr_un, sun_path);
    }
    std::array<char, INET6_ADDRSTRLEN> room{};
    return ::inet_ntop(family(), ip_bytes().data(), room.data(), room.size());
}

bool socket_address::operator==(const socket_address& other) const noexcept {
    return size_ == other.size_ && std::memcmp(&storage_, &other.storage_, size_) == 0;
}

}  // namespace sluice::detail
