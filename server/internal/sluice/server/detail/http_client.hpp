#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <boost/intrusive/list_hook.hpp>

#include <sluice/async/io_context.hpp>
#include <sluice/server/detail/http_url.hpp>
#include <sluice/server/http/field.hpp>
#include <sluice/server/upstream/upstream_error.hpp>

// The HTTP client of upstreams, of the span exporter and of sluice-bench.

namespace sluice::detail {

class pooled_connection;
struct server_address;

enum class http_version : std::uint8_t { negotiated, http1, http2 };

/// All that it views must last until its exchange has ended.
struct client_request {
    std::string_view method{};
    std::string_view target{};
    /// The client frames the body, and adds `Host` if that is missing.
    std::span<const field> fields{};
    std::string_view body{};
    /// Whether the body comes through `http_client::upload` instead.
    bool streams_body = false;
    /// Whether it may be sent again without proof that it was not processed.
    bool may_repeat = false;
    /// For a request that is sent many times: where its head is kept, once HTTP/1 has serialized that.
    std::string* http1_head = nullptr;
};

struct answer_head {
    int status = 0;
    /// Valid during `on_head`.
    std::vector<field> fields{};
    /// What `Content-Length` says.
    std::optional<std::uint64_t> length{};
};

using exchange_hook =
    boost::intrusive::list_base_hook<boost::intrusive::tag<struct in_client>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// One request and its answer. It ends with `on_end`, with `on_failure`, with a callback that gives false, or
/// when it is given up. Only `on_end` may call the client, or destroy it.
class client_exchange : public exchange_hook {
public:
    [[nodiscard]] virtual bool on_head(const answer_head& head) = 0;
    [[nodiscard]] virtual bool on_body(std::string_view piece) = 0;
    virtual void on_end() noexcept = 0;
    virtual void on_failure(const upstream_error& error) noexcept = 0;
    /// Asks for one call of `http_client::upload`.
    virtual void want_piece() noexcept {}
    /// If so, little more of the body comes until `http_client::on_room`.
    [[nodiscard]] virtual bool is_full() const noexcept { return false; }
    /// Where the rest of a large body can be received, to spare a copy. `on_body` then gets its start.
    [[nodiscard]] virtual std::span<char> room_for_body() { return {}; }

    /// The client's own.
    struct progress {
        const client_request* request = nullptr;
        server_address* address = nullptr;
        pooled_connection* connection = nullptr;
        std::uint64_t number = 0;
        int resends = 0;
        async::time_point sent_at{};
        /// What the connection had sent by then.
        std::uint64_t sent_before = 0;
        bool is_on_used_connection = false;

        std::string_view unsent{};
        bool has_all_pieces = false;
        bool awaits_piece = false;
        bool has_taken_pieces = false;

        /// Zero until the final head has come.
        int status = 0;
        // For HTTP/2.
        std::int32_t stream = 0;
        std::size_t head_bytes = 0;
        std::size_t unacknowledged = 0;
    } state;

protected:
    ~client_exchange() = default;
};

/// The connections from one event loop to one origin. Its exchanges must have ended when it is destroyed.
class http_client {
public:
    virtual ~http_client() = default;

    /// The exchange may fail during this call.
    virtual void start(client_exchange& exchange, const client_request& request) = 0;
    /// Does nothing if the exchange has ended.
    virtual void give_up(client_exchange& exchange) noexcept = 0;
    virtual void on_room(client_exchange& exchange) = 0;
    /// Nothing ends the body. A piece must last until the next is wanted.
    virtual void upload(client_exchange& exchange, std::optional<std::string_view> piece) = 0;
    /// An exchange that ends as soon as a connection could carry it. It sends no request, and its `on_end`
    /// must not call the client.
    virtual void connect(client_exchange& exchange) = 0;

    /// The most connections that were open at the same time.
    [[nodiscard]] virtual std::size_t peak_connections() const noexcept = 0;
};

/// A client that generates load. It keeps to one of the server's addresses, and never retires a connection.
struct load_client_settings {
    http_url server{};
    bool verifies_certificate = true;
    bool speaks_http2 = false;
    /// The IP address to connect from. If it is empty, the system chooses.
    std::string own_address{};
};

/// An event loop for a program that makes requests and serves none. Its clients must end before it does.
class client_loop {
public:
    explicit client_loop(async::manual_clock* clock = nullptr);
    ~client_loop();

    [[nodiscard]] async::io_context& context() noexcept { return context_; }
    /// Throws `config_error` for what this build or this machine cannot do.
    [[nodiscard]] std::unique_ptr<http_client> make_client(const load_client_settings& settings);

private:
    struct parts;

    async::io_context context_;
    std::unique_ptr<parts> parts_;
};

}  // namespace sluice::detail
