#include "http/peer.hpp"

#include <algorithm>
#include <cstring>

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace sluice::detail {

namespace {

constexpr std::size_t v4_offset = 12;
constexpr ip_address v4_prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

}  // namespace

std::optional<ip_address> ip_address::parse(std::string_view text) {
    const std::string terminated{text};
    if (ip_address v4 = v4_prefix; ::inet_pton(AF_INET, terminated.c_str(), &v4.bytes[v4_offset]) == 1) {
        return v4;
    }
    ip_address v6;
    return ::inet_pton(AF_INET6, terminated.c_str(), v6.bytes.data()) == 1 ? std::optional{v6} : std::nullopt;
}

ip_address ip_address::of_peer(int socket) noexcept {
    sockaddr_storage other{};
    socklen_t size = sizeof other;
    ::getpeername(socket, reinterpret_cast<sockaddr*>(&other), &size);
    ip_address found;
    if (other.ss_family == AF_INET) {
        found = v4_prefix;
        std::memcpy(&found.bytes[v4_offset], &reinterpret_cast<const sockaddr_in*>(&other)->sin_addr,
                    sizeof(in_addr));
    } else if (other.ss_family == AF_INET6) {
        std::memcpy(found.bytes.data(), &reinterpret_cast<const sockaddr_in6*>(&other)->sin6_addr,
                    sizeof(in6_addr));
    }
    return found;
}

bool ip_address::is_v4() const noexcept {
    return std::equal(bytes.begin(), bytes.begin() + v4_offset, v4_prefix.bytes.begin());
}

std::string ip_address::text() const {
    std::array<char, INET6_ADDRSTRLEN> written{};
    if (*this != ip_address{}) {
        ::inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_offset : 0], written.data(),
                    written.size());
    }
    return written.data();
}

}  // namespace sluice::detail
