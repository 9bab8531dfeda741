#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

struct cors_options {
    /// Each as "https://app.example" or, for all its subdomains, "https://*.example". Or only "*", for any.
    std::vector<std::string> origins{};
    /// Those that a preflight may ask for. Empty allows any.
    std::vector<std::string> methods{};
    /// The request fields that a preflight may ask for. Empty allows any.
    std::vector<std::string> headers{};
    /// The response fields that a script may read, beside the few that it always can.
    std::vector<std::string> exposed_headers{};
    /// Lets scripts read the answers to requests with cookies. Not with the origin "*".
    bool credentials = false;
    /// How long a browser may remember a preflight.
    std::chrono::seconds max_age{600};
};

/// Lets pages from other origins read the answers, errors included. It answers preflights itself, and those
/// carry no credentials, so add it before authentication. Throws `config_error`.
[[nodiscard]] middleware cors(const cors_options& options);

}  // namespace sluice
