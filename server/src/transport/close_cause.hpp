#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sluice::detail {

/// Why the server ends a connection.
enum class close_cause : std::uint8_t {
    idle,
    bad_input,  ///< It was malformed, too large or too slow.
    stalled_reader,
    memory,
    connection_limit,
    client_limit,
    handshake_overload,
    tls_failure,
    proxy_header,
};

/// The values of the metric's label.
inline constexpr auto close_cause_names =
    std::to_array<std::string_view>({"idle", "bad_input", "stalled_reader", "memory", "connection_limit",
                                     "client_limit", "handshake_overload", "tls_failure", "proxy_header"});
static_assert(close_cause_names.size() == static_cast<std::size_t>(close_cause::proxy_header) + 1);

}  // namespace sluice::detail
