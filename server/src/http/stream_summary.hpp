#pragma once

#include <cstdint>
#include <string_view>

namespace sluice::detail {

enum class stream_outcome : std::uint8_t {
    complete,
    failed,     ///< Its producer threw, or passed the route's `chunk_timeout`.
    cancelled,  ///< Its client left, or the server stopped.
};

[[nodiscard]] constexpr std::string_view name_of_outcome(stream_outcome outcome) noexcept {
    switch (outcome) {
        case stream_outcome::complete:
            return "complete";
        case stream_outcome::failed:
            return "failed";
        default:
            return "cancelled";
    }
}

/// How a streamed response ended.
struct stream_summary {
    stream_outcome outcome = stream_outcome::complete;
    /// Of the body, as far as the protocol took it.
    std::uint64_t bytes = 0;
};

}  // namespace sluice::detail
