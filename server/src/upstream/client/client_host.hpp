#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include <sluice/server/detail/http_client.hpp>

#include "plumbing/bulk_queue.hpp"
#include "plumbing/due_list.hpp"
#include "transport/tls/tls_client.hpp"
#include "transport/transport.hpp"
#include "upstream/client/name_lookup.hpp"

namespace sluice::detail {

/// What the clients of one event loop share. It must outlive them.
struct client_host {
    async::io_context* loop;
    transport* carrier;
    bulk_queue* bulk;
    due_list due{*loop};
};

/// The connections of clients that have one bound between them. Safe from any thread.
struct connection_count {
    std::atomic<std::size_t> open{0};
    /// Idle connections beyond this are closed.
    std::atomic<std::size_t> limit{SIZE_MAX};

    [[nodiscard]] bool is_exceeded() const noexcept { return open > limit; }
};

struct client_settings {
    /// Its path and its query do not matter.
    http_url server{};
    http_version version = http_version::negotiated;
    std::optional<proxy_url> proxy{};
    /// For a server with TLS.
    std::shared_ptr<const tls_client> tls{};
    bool is_tls_loaded = false;
    bool sends_client_certificate = false;
    /// For a proxy with TLS. It has been loaded.
    std::shared_ptr<const tls_client> proxy_tls{};

    std::shared_ptr<connection_count> count = std::make_shared<connection_count>();
    lookup_allowance lookups{};

    /// See `load_client_settings`.
    bool generates_load = false;
    std::optional<socket_address> own_address{};
};

[[nodiscard]] std::unique_ptr<http_client> make_http_client(client_host& host, client_settings settings);

}  // namespace sluice::detail
