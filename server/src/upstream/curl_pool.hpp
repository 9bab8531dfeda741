#pragma once

#include <map>
#include <memory>
#include <set>

#include <curl/curl.h>
#include <sys/types.h>

#include <sluice/async/timer.hpp>
#include <sluice/io/detail/poller.hpp>

#include "upstream/network.hpp"

namespace sluice::detail {

/// The connections from one I/O thread to one upstream: a libcurl multi handle, driven by the thread's loop.
class curl_pool final : private bulk_queue::entry {
public:
    /// What each easy handle's `CURLOPT_PRIVATE` points to.
    class member {
    public:
        virtual void on_done(CURLcode result) noexcept = 0;

    protected:
        ~member() = default;
    };

    curl_pool(dispatcher& thread, connection_settings settings, bool may_multiplex,
              std::shared_ptr<network_usage> usage);
    ~curl_pool();

    [[nodiscard]] const connection_settings& settings() const noexcept { return settings_; }
    [[nodiscard]] bool may_multiplex() const noexcept { return may_multiplex_; }
    [[nodiscard]] network_usage& usage() const noexcept { return *usage_; }

    /// Starts the transfer. Its callbacks may be called before this returns. `max_connections` is for all the
    /// upstream's pools together.
    void add(CURL* transfer, std::size_t max_connections);
    void remove(CURL* transfer) noexcept;

    /// For `CURLOPT_OPENSOCKETFUNCTION`.
    [[nodiscard]] curl_socket_t open_socket(const curl_sockaddr& address) noexcept;
    /// libcurl 7.88 closes a socket that is still connecting without its callback.
    void forget_if_closed(curl_socket_t socket) noexcept;

    /// A connection is known by its own port.
    void set_http2(int port, bool is_http2);
    [[nodiscard]] bool is_http2(int port) const noexcept { return http2_ports_.contains(port); }

    /// A transfer was given up. With HTTP/2 that leaves its connection open, even if nothing gets through it.
    void on_unanswered(async::time_point sent_at) noexcept;
    [[nodiscard]] bool seems_dead() const noexcept { return seems_dead_; }

private:
    class watch final : public poll_target {
    public:
        watch(curl_pool& pool, curl_socket_t socket) noexcept : pool_{&pool}, socket_{socket} {}

        void on_ready(readiness ready) override;
        void on_broken() override { on_ready({.input = true, .output = true}); }
        /// The poller may still call it in the present job.
        void end() noexcept { pool_ = nullptr; }

    private:
        curl_pool* pool_;
        curl_socket_t socket_;
    };

    static int on_socket(CURL*, curl_socket_t socket, int what, void* self, void*) noexcept;
    static int on_timeout(CURLM*, long milliseconds, void* self) noexcept;
    static int close_socket(void* self, curl_socket_t socket) noexcept;

    void open_multi();
    void close_multi() noexcept;
    void unwatch(curl_socket_t socket) noexcept;
    void on_event(curl_socket_t socket, int events);
    void run_bulk() override;
    void act(curl_socket_t socket, int events);
    void close_if_unneeded();

    dispatcher* thread_;
    connection_settings settings_;
    bool may_multiplex_;
    std::shared_ptr<network_usage> usage_;
    std::unique_ptr<poller> own_poller_;
    poller* poller_;
    CURLM* multi_ = nullptr;
    std::map<curl_socket_t, std::unique_ptr<watch>> watches_;
    std::map<curl_socket_t, int> deferred_events_;
    curl_socket_t last_served_ = 0;
    std::size_t transfers_ = 0;
    std::map<curl_socket_t, ino_t> open_sockets_;
    std::set<int> http2_ports_;
    async::time_point last_input_;
    bool last_was_http2_ = false;
    bool seems_dead_ = false;
    std::size_t max_connections_ = 0;
    async::time_point idle_since_;
    async::timer curl_timer_;
    async::timer idle_timer_;
};

/// libcurl 7.88 fails the second request on a connection that speaks HTTP/2 without TLS.
[[nodiscard]] inline bool reuses_plain_http2() noexcept {
    static const bool is_fixed = curl_version_info(CURLVERSION_NOW)->version_num >= 0x080100;
    return is_fixed;
}

/// How long a connection is kept without a call. Many balancers drop one silently after a minute.
inline constexpr std::chrono::seconds max_connection_idleness{50};

}  // namespace sluice::detail
