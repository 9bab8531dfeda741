#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <sluice/io/detail/descriptor.hpp>

namespace sluice::detail {

/// Where to listen: on the sockets that systemd has passed, or else a Unix socket, or else a host and port.
struct listen_address {
    /// The settings section, for error messages.
    std::string section;
    std::string systemd_socket;
    std::string unix_socket;
    unsigned unix_mode = 0;
    std::string host;
    std::uint16_t port = 0;
    /// Whether "::" leaves IPv4 to another listener.
    bool ipv6_only = false;
    bool reuse_port = false;
};

/// What becomes of new connections once this process has closed the socket.
enum class socket_sharing : std::uint8_t {
    none,
    inherited,   ///< The socket stays open, and they wait in its backlog for the next process.
    reuse_port,  ///< Another process's socket may get them, but those in this backlog are reset.
};

struct listening_socket {
    descriptor socket;
    /// Zero for a Unix socket.
    std::uint16_t port = 0;
    /// "127.0.0.1:8080", "[::1]:8080" or "unix:/run/app.sock".
    std::string authority{};
    /// Removes the file of a Unix socket when it is destroyed.
    std::shared_ptr<const void> file{};
    socket_sharing sharing = socket_sharing::none;
};

/// Returns at least one socket. Throws `config_error`, or a `std::system_error` that names the address.
std::vector<listening_socket> listen_on(const listen_address& address);

}  // namespace sluice::detail
