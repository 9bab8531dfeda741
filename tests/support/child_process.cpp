#include "support/child_process.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice/async/io_context.hpp>
#include <sluice/async/tcp.hpp>

namespace sluice::testing {

child_process::child_process(std::vector<std::string> command) {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& each) { return each.data(); });
    pid = ::fork();
    if (pid == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::dup2(::open("/dev/null", O_WRONLY), STDOUT_FILENO);
        ::execvp(arguments.front(), arguments.data());
        ::_exit(127);
    }
    REQUIRE(pid > 0);
}

int child_process::end(int signal) {
    int status = 0;
    if (pid > 0) {
        send(signal);
        ::waitpid(std::exchange(pid, 0), &status, 0);
    }
    return status;
}

std::uint16_t free_port() {
    // The kernel would give one of its own range to another test before it is used. Each process has a block.
    constexpr int block = 100;
    static std::atomic<int> taken{0};
    async::io_context context;
    for (int tries = 0; tries < block; ++tries) {
        const auto port = static_cast<std::uint16_t>(12'000 + ::getpid() % 199 * block + taken++ % block);
        try {
            return tcp_listener{context, "127.0.0.1", port}.port();
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it is in use
        }
    }
    throw std::runtime_error{"no port is free"};
}

}  // namespace sluice::testing
