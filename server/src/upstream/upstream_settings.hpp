#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include <sluice/server/detail/http_client.hpp>
#include <sluice/server/http/request.hpp>
#include <sluice/settings/options.hpp>

#include "transport/tls/tls_client.hpp"

namespace sluice::detail {

/// What a connection depends on. Pooled ones outlive a reload only if this is the same.
struct connection_settings {
    /// Its path is put before each call's, and has no slash at its end. Its query is added to each call's.
    http_url url{};
    http_version version = http_version::negotiated;
    std::optional<proxy_url> proxy{};
    /// What the files for TLS held.
    std::string pem{};
    /// It has been loaded if the URL has TLS. Otherwise only a redirect can need it.
    std::shared_ptr<const tls_client> tls{};
    std::shared_ptr<const tls_client> proxy_tls{};

    bool operator==(const connection_settings& other) const {
        return url == other.url && version == other.version && proxy == other.proxy && pem == other.pem;
    }
};

/// An `[upstreams.NAME]` section, with its defaults.
struct upstream_settings {
    connection_settings connection{};
    text_pairs fields{};
    std::chrono::milliseconds timeout{10'000};
    std::size_t max_connections = 256;
    std::size_t max_queue = 1024;
    std::size_t max_response_bytes = 16'777'216;
    int retries = 2;
    /// It grows with each reload.
    std::size_t generation = 0;
};

/// Mistakes are left for `options::check`. Without a `default_url`, the section must have a `url`.
[[nodiscard]] upstream_settings read_upstream_settings(const options& section, std::string_view default_url);

/// `url` has been read from `key`, for which its mistakes are reported. It may be empty.
[[nodiscard]] connection_settings read_connection(const options& section, std::string_view key,
                                                  const std::string& url);

/// Each line is "Name: value". Mistakes are reported for `key`.
[[nodiscard]] text_pairs read_field_lines(const options& section, std::string_view key);

}  // namespace sluice::detail
