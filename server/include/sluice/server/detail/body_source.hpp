#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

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

    /// Called on the I/O thread.
    struct plain_producer {
        async::unique_function<piece()> produce;
    };
    struct async_producer {
        async::unique_function<task<piece>()> produce;
    };
    /// A transport can send these bytes without reading them. It needs `length`.
    struct file_region {
        int descriptor;  // `read` keeps it open.
        std::uint64_t offset;
        async::unique_function<piece()> read{};
    };
    /// For a 101: the protocol that takes over the connection. There are no pieces.
    struct upgrade {
        std::shared_ptr<tunnel> successor;
    };

    /// `text` is sent whenever nothing else has been for `interval`.
    struct heartbeat_options {
        std::string_view text;
        std::chrono::milliseconds interval;
    };

    std::variant<plain_producer, async_producer, file_region, upgrade> content;
    /// If it is known.
    std::optional<std::uint64_t> length{};
    /// Set for a body that has no end of its own, and so ends when the server stops.
    std::optional<heartbeat_options> heartbeat{};

    task<piece> next();
    /// Has a plain producer called on that executor from now on.
    void produce_on(executor& target);
    [[nodiscard]] const file_region* file() const noexcept { return std::get_if<file_region>(&content); }
};

}  // namespace sluice::detail
