#include "runtime/process.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/io/detail/descriptor.hpp>

namespace sluice::detail {

namespace {

constexpr std::chrono::seconds cpu_limit_interval{1};

}  // namespace

void raise_descriptor_limit() noexcept {
    // Some systems allow a billion, and a child process may try to close every one.
    constexpr rlim_t enough = 1'048'576;
    if (rlimit allowed{}; ::getrlimit(RLIMIT_NOFILE, &allowed) == 0) {
        allowed.rlim_cur = std::max(allowed.rlim_cur, std::min(allowed.rlim_max, enough));
        ::setrlimit(RLIMIT_NOFILE, &allowed);
    }
}

void notify_service_manager(std::string_view state) noexcept {
    const char* const given =
        std::getenv("NOTIFY_SOCKET");  // NOLINT(concurrency-mt-unsafe): sluice never sets one.
    const std::string_view path = given ? given : "";
    sockaddr_un manager{};
    if (path.empty() || path.size() > sizeof manager.sun_path) {
        return;
    }
    manager.sun_family = AF_UNIX;
    path.copy(&manager.sun_path[0], path.size());
    manager.sun_path[0] = path.front() == '@' ? '\0' : path.front();  // An abstract name.
    const descriptor socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&manager),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

cpu_limit_watch::cpu_limit_watch(async::io_context& loop, executor_set& executors)
    : timer_{loop, [this, &executors] {
                 executors.follow_cpu_limit();
                 timer_.expire_after(cpu_limit_interval);
             }} {
    timer_.expire_after(cpu_limit_interval);
}

}  // namespace sluice::detail
