#pragma once

#include <cstddef>

#include <sluice/io/detail/descriptor.hpp>

// What a system lacks, these functions leave undone.

namespace sluice::detail {

/// Non-blocking, and closed by `exec`. Empty, with `errno` set, on a failure.
[[nodiscard]] descriptor stream_socket(int family) noexcept;
bool set_option(const descriptor& socket, int level, int name, int value) noexcept;

/// The bytes that have been written to the socket, and that its peer has not taken.
[[nodiscard]] std::size_t bytes_in_send_buffer(int socket) noexcept;
/// The kernel's memory for what waits in a socket.
struct socket_memory {
    std::size_t received = 0;
    std::size_t unsent = 0;
    std::size_t receive_buffer = 0;  ///< How large `received` may become.
};
[[nodiscard]] socket_memory memory_of_socket(int socket) noexcept;
/// Stops the receive buffer from growing beyond about that size.
void limit_received_bytes(int socket, int bytes) noexcept;
/// Makes the socket writable only while it holds fewer unsent bytes than that.
void limit_unsent_bytes(int socket, int bytes) noexcept;
/// Has `close` send a reset and drop what is unsent.
void reset_on_close(int socket) noexcept;
/// A listening socket then ignores new handshakes. It still completes those that have begun, whose sockets
/// inherit this.
void ignore_packets(int socket, bool ignores) noexcept;

}  // namespace sluice::detail
