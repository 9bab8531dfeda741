#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include <sluice/io/detail/descriptor.hpp>

#include "load/generator.hpp"

namespace sluice::bench {

/// The user's program, in a process group of its own, which does not outlive this object.
/// A failure throws `std::runtime_error`, with the end of what the program has printed.
class server_process {
public:
    explicit server_process(std::vector<std::string> command);
    ~server_process();
    server_process(const server_process&) = delete;
    server_process& operator=(const server_process&) = delete;

    /// Waits for the program to print its URL. `watcher` can throw to end this wait or `wait_for_output`.
    [[nodiscard]] url wait_for_url(const progress_watcher& watcher);
    /// Waits for the program to exit with 0, and returns its output.
    [[nodiscard]] std::string wait_for_output(const progress_watcher& watcher);
    void require_running(std::chrono::seconds for_this_long = {});

private:
    [[nodiscard]] bool has_ended();
    [[nodiscard]] std::string output() const;
    [[noreturn]] void fail(std::string_view what) const;

    std::vector<std::string> command_;
    detail::descriptor log_;
    pid_t pid_ = 0;
    std::optional<int> status_;
};

}  // namespace sluice::bench
