#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

struct cors_options {
    /// Each is like "https://app.example" or, for all subdomains, "https://*.example". A lone "*" allows any.
    std::vector<std::string> origins{};
    /// The methods that a preflight may ask for. Empty allows any.
    std::vector<std::string> methods{};
    /// The request fields that a preflight may ask for. Empty allows any.
    std::vector<std::string> headers{};
    /// The response fields that a script may read, beside the few that it always can.
    std::vector<std::string> exposed_headers{};
    /// Lets scripts read the responses to requests with cookies. Cannot be combined with the origin "*".
    bool credentials = false;
    /// How long a browser may remember a preflight.
    std::chrono::seconds max_age{600};
};

/// Lets pages from other origins read the responses, errors included. Add it before authentication: it
/// answers preflight requests itself, and preflights carry no credentials. Throws `config_error`.
[[nodiscard]] middleware cors(const cors_options& options);

}  // namespace sluice
