#include "transport/socket_tuning.hpp"

#include <array>
#include <cstdint>

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace sluice::detail {

descriptor stream_socket(int family) noexcept {
    return descriptor{::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
}

bool set_option(const descriptor& socket, int level, int name, int value) noexcept {
    return ::setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

std::size_t bytes_in_send_buffer(int socket) noexcept {
    int bytes = 0;
    ::ioctl(socket, TIOCOUTQ, &bytes);
    return static_cast<std::size_t>(bytes);
}

socket_memory memory_of_socket(int socket) noexcept {
    std::array<std::uint32_t, SK_MEMINFO_VARS> counts{};
    socklen_t size = sizeof counts;
    if (::getsockopt(socket, SOL_SOCKET, SO_MEMINFO, counts.data(), &size) == 0 &&
        size > SK_MEMINFO_WMEM_QUEUED * sizeof counts[0]) {
        return {counts[SK_MEMINFO_RMEM_ALLOC], counts[SK_MEMINFO_WMEM_QUEUED], counts[SK_MEMINFO_RCVBUF]};
    }
    // Where the kernel does not give its overhead, the bytes themselves are counted.
    int received = 0;
    ::ioctl(socket, FIONREAD, &received);
    int receive_buffer = 0;
    size = sizeof receive_buffer;
    ::getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &receive_buffer, &size);
    return {static_cast<std::size_t>(received), bytes_in_send_buffer(socket),
            static_cast<std::size_t>(receive_buffer)};
}

void limit_received_bytes(int socket, int bytes) noexcept {
    const int half = bytes / 2;  // The kernel doubles it.
    ::setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &half, sizeof half);
}

void limit_unsent_bytes([[maybe_unused]] int socket, [[maybe_unused]] int bytes) noexcept {
#ifdef TCP_NOTSENT_LOWAT
    ::setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
#endif
}

void reset_on_close(int socket) noexcept {
    const linger none{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

void ignore_packets([[maybe_unused]] int socket, [[maybe_unused]] bool ignores) noexcept {
#ifdef __linux__
    // No ordinary packet arrives with the highest time to live. Unlike a filter, this needs no privilege.
    const int least = ignores ? 255 : 0;
    ::setsockopt(socket, IPPROTO_IP, IP_MINTTL, &least, sizeof least);
    ::setsockopt(socket, IPPROTO_IPV6, IPV6_MINHOPCOUNT, &least, sizeof least);
#endif
}

}  // namespace sluice::detail
