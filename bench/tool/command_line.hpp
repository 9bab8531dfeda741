#pragma once

#include <string>
#include <variant>
#include <vector>

#include "load/scenario.hpp"

namespace sluice::bench {

struct comparison_request {
    std::vector<std::string> command;
    std::string executor = "default";
    /// An empty name, and zero threads, stand for what the program has now.
    std::vector<std::string> backends{"priority", "sharded", "host"};
    std::vector<std::size_t> threads;
    /// Each as in "key=value,value".
    std::vector<std::string> varied;
    std::size_t repeats = 3;
    std::string report = "sluice-bench.html";
};

struct invocation {
    scenario plan;
    bool json = false;
    /// For `run`: the file of an earlier result, or empty.
    std::string baseline;
    /// Nothing for `run`.
    std::optional<comparison_request> compare;
};

/// Returns an exit status instead if it has printed the help, a usage error or a scenario. An error in the
/// scenario throws `config_error`.
[[nodiscard]] std::variant<invocation, int> read_command_line(int argc, const char* const* argv);

}  // namespace sluice::bench
