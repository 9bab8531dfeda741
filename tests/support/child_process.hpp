#pragma once

#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

#include <sys/types.h>

namespace sluice::testing {

class child_process {
public:
    explicit child_process(std::vector<std::string> command);
    ~child_process() { end(SIGKILL); }
    child_process(const child_process&) = delete;
    child_process& operator=(const child_process&) = delete;

    void send(int signal) const { ::kill(pid, signal); }
    /// Sends the signal, and gives the status as `waitpid` does.
    int end(int signal);

    pid_t pid = 0;
};

/// One on loopback, for a child to listen on.
std::uint16_t free_port();

}  // namespace sluice::testing
