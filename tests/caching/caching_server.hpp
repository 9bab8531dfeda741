#pragma once

#include <atomic>
#include <string>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {

inline const route_options on_worker{.executor = "default"};
inline constexpr cache_options ten_seconds{.fresh = 10s, .stale = 1min};

/// What has to outlive the app.
struct run_counter {
    /// Differs for each call.
    [[nodiscard]] std::string next_run() { return "run " + std::to_string(++runs); }

    std::atomic<int> runs{0};
};

/// A server on a manual clock. `GET /hold` keeps a worker until `workers_free` opens.
struct caching_server : run_counter, test_server {
    explicit caching_server(overrides changes = {}) : test_server{changes, clock_kind::manual} {
        get("/hold", on_worker, [this] { workers_free.pass(); });
    }

    [[nodiscard]] http_client ask(std::string_view target, std::string_view fields = {}) {
        http_client client = connect();
        client.send(request_text("GET", target, fields));
        settle();
        return client;
    }

    [[nodiscard]] http_client hold_worker() {
        http_client holder = begin("/hold");
        workers_free.wait_for_arrivals(1);
        return holder;
    }

    [[nodiscard]] double results(const std::string& route, const std::string& result) {
        return metric("sluice_cache_requests_total{result=\"" + result + "\",route=\"" + route + "\"}");
    }

    gate& workers_free = make_gate();
};

[[nodiscard]] inline std::string within_ms(int timeout) {
    return "x-envoy-expected-rq-timeout-ms: " + std::to_string(timeout) + "\r\n";
}

}  // namespace sluice::testing
