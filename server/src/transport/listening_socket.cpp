#include "transport/listening_socket.hpp"

#include <array>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "transport/socket_tuning.hpp"

namespace sluice::detail {

namespace {

[[noreturn]] void cannot_listen(const std::string& where) {
    const int error = errno;
    throw std::system_error{error, std::generic_category(), "cannot listen on " + where};
}

std::string host_and_port(const std::string& host, std::uint16_t port) {
    return fmt::format("{}:{}", host.find(':') == std::string::npos ? host : '[' + host + ']', port);
}

/// Learns the address of a socket that is listening.
listening_socket describe(descriptor socket) {
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    auto* const address = reinterpret_cast<sockaddr*>(&own);
    ::getsockname(socket.get(), address, &size);
    if (own.ss_family == AF_UNIX) {
        return {std::move(socket), 0,
                fmt::format("unix:{}", &reinterpret_cast<sockaddr_un*>(address)->sun_path[0])};
    }
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit it.
    std::array<char, NI_MAXHOST> host{};
    ::getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    // `sin6_port` is at the same offset, so this works for IPv6 too.
    const std::uint16_t port = ntohs(reinterpret_cast<sockaddr_in*>(address)->sin_port);
    return {std::move(socket), port, host_and_port(host.data(), port)};
}

listening_socket listen_on_tcp(const listen_address& address) {
    std::string host = address.host;
    if (host.starts_with('[') && host.ends_with(']')) {
        host = host.substr(1, host.size() - 2);
    }
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICSERV;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int error = ::getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
        throw config_error{fmt::format("{}.address: cannot listen on '{}': {}", address.section, host,
                                       ::gai_strerror(error))};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{found, ::freeaddrinfo};

    descriptor socket = stream_socket(found->ai_family);
    if (!socket || !set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) ||
        (address.reuse_port && !set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1)) ||
        (found->ai_family == AF_INET6 && !set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, address.ipv6_only)) ||
        ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0) {
        cannot_listen(host_and_port(host, address.port));
    }
    listening_socket made = describe(std::move(socket));
    made.sharing = address.reuse_port ? socket_sharing::reuse_port : socket_sharing::none;
    return made;
}

/// Removes a socket's file, unless another process has put its own there since.
class socket_file {
public:
    explicit socket_file(std::string path) : path_{std::move(path)}, identity_{identity()} {}
    ~socket_file() {
        if (identity() == identity_) {
            ::unlink(path_.c_str());
        }
    }
    socket_file(const socket_file&) = delete;
    socket_file& operator=(const socket_file&) = delete;

private:
    [[nodiscard]] ino_t identity() const noexcept {
        struct stat status{};
        return ::lstat(path_.c_str(), &status) == 0 ? status.st_ino : 0;
    }

    std::string path_;
    ino_t identity_;
};

listening_socket listen_on_unix(const listen_address& address) {
    const std::string& path = address.unix_socket;
    sockaddr_un own{};
    own.sun_family = AF_UNIX;
    if (path.size() >= sizeof own.sun_path) {
        throw config_error{fmt::format("{}.unix_socket: '{}' is longer than {} bytes", address.section, path,
                                       sizeof own.sun_path - 1)};
    }
    path.copy(&own.sun_path[0], path.size());
    const auto* const name = reinterpret_cast<const sockaddr*>(&own);

    // A killed process leaves its socket file behind. The file is stale if connecting is refused.
    if (struct stat status{}; ::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) {
        if (const descriptor probe = stream_socket(AF_UNIX);
            ::connect(probe.get(), name, sizeof own) != 0 && errno == ECONNREFUSED) {
            ::unlink(path.c_str());
        }
    }
    descriptor socket = stream_socket(AF_UNIX);
    if (!socket || ::bind(socket.get(), name, sizeof own) != 0) {
        cannot_listen(path);
    }
    auto file = std::make_shared<const socket_file>(path);
    if (::chmod(path.c_str(), address.unix_mode) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
        cannot_listen(path);
    }
    return {std::move(socket), 0, "unix:" + path, std::move(file)};
}

std::string variable(const char* name) {
    const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): sluice never sets one.
    return value ? value : "";
}

/// The protocol is that of sd_listen_fds(3).
std::vector<listening_socket> inherit_from_systemd(const listen_address& address) {
    constexpr int first = 3;
    const bool for_us = from_text<pid_t>(variable("LISTEN_PID")) == ::getpid();
    const int count = for_us ? from_text<std::uint16_t>(variable("LISTEN_FDS")).value_or(0) : 0;
    const std::string all_names = variable("LISTEN_FDNAMES");

    std::vector<listening_socket> taken;
    std::string_view names = all_names;
    for (int number = first; number < first + count; ++number) {
        if (cut(names, ':') != address.systemd_socket && address.systemd_socket != "*") {
            continue;
        }
        int listening = 0;
        if (socklen_t size = sizeof listening;
            ::getsockopt(number, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) != 0 || listening == 0) {
            throw config_error{address.section +
                               ".systemd_socket: the socket unit needs ListenStream= and Accept=no"};
        }
        // Use a duplicate, so that closing it cannot free a descriptor that LISTEN_FDS still refers to.
        descriptor socket{::fcntl(number, F_DUPFD_CLOEXEC, first + count)};
        if (!socket || ::fcntl(number, F_SETFD, FD_CLOEXEC) != 0 ||
            ::fcntl(number, F_SETFL, ::fcntl(number, F_GETFL) | O_NONBLOCK) != 0) {
            cannot_listen("a socket from systemd");
        }
        taken.emplace_back(describe(std::move(socket))).sharing = socket_sharing::inherited;
    }
    if (taken.empty()) {
        throw config_error{fmt::format(
            "{}.systemd_socket: systemd has passed {}", address.section,
            count == 0 ? "no sockets to this process" : "no socket of that name, only " + all_names)};
    }
    return taken;
}

}  // namespace

std::vector<listening_socket> listen_on(const listen_address& address) {
    if (!address.systemd_socket.empty()) {
        return inherit_from_systemd(address);
    }
    std::vector<listening_socket> one;
    one.push_back(address.unix_socket.empty() ? listen_on_tcp(address) : listen_on_unix(address));
    return one;
}

}  // namespace sluice::detail
