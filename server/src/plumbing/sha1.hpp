#pragma once

#include <string>

namespace sluice::detail {

/// The 20 bytes of the digest (RFC 3174). WebSocket's handshake and the cache need it also in a build without
/// OpenSSL.
[[nodiscard]] std::string sha1_of(std::string message);

}  // namespace sluice::detail
