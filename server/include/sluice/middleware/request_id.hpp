#pragma once

#include <string>

#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

/// The id that `request_id` has given a request. A handler takes it as `attached<correlation_id>`.
struct correlation_id {
    std::string text;

    [[nodiscard]] std::string to_bytes() const { return text; }
    [[nodiscard]] static correlation_id from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

struct request_id_options {
    std::string header = "X-Request-Id";
    /// Whether to keep a well-formed id that comes with the request.
    bool accept_incoming = true;
};

/// Gives each request an id, and returns the id in a response header. The id also prefixes each record that
/// the app logs while working on the request, on any thread. Ids are not secrets. Throws `config_error`.
[[nodiscard]] middleware request_id(request_id_options options = {});

}  // namespace sluice
