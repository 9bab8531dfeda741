#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice {
class executor;
}

namespace sluice::detail {

class tunnel;

/// A response's body that is made piece by piece, as the client takes it.
struct body_source {
    /// None ends the body.
    using piece = std::optional<std::string>;

    struct file_region {
        int descriptor;  // Open for as long as `plain` lives.
        std::uint64_t offset;
    };

    // Exactly one of these two is set.
    async::unique_function<piece()> plain{};
    async::unique_function<task<piece>()> coroutine{};
    /// Where `plain` is called, if not on the I/O thread, which always reads a file itself.
    executor* runs_on = nullptr;

    /// If it is known.
    std::optional<std::uint64_t> length{};
    /// The same bytes, for a transport that can send them without reading them. It needs `length`.
    std::optional<file_region> file{};

    /// Marks a body that has no end of its own, and so ends when the server stops. This is sent whenever
    /// nothing else has been for `keep_alive`.
    std::string_view filler{};
    std::chrono::milliseconds keep_alive{};

    /// For a 101: what takes the connection over, in place of any pieces.
    std::shared_ptr<tunnel> successor{};

    task<piece> next();
};

}  // namespace sluice::detail
