#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include <sluice/server/app.hpp>

namespace sluice {

struct test_request {
    std::string method = "GET";
    std::string target = "/";
    text_pairs headers{};
    std::string body{};
    std::string client_address = "127.0.0.1";
    /// Disconnects after this many chunks of a streamed response. Use it for a stream that never ends.
    std::size_t most_pieces = std::numeric_limits<std::size_t>::max();
};

/// Sends requests through an app's real routing, middleware, executors and handlers, with no socket.
/// The calling thread is the I/O thread. For one thread at a time; it must not outlive the app.
class test_client {
public:
    /// The app need not be started, but must have all its routes. Throws `config_error` as `start` does.
    explicit test_client(app& tested);
    /// Waits for handlers that are still running.
    ~test_client();

    /// A streamed response is collected into the body. A stream that is cut off throws `std::runtime_error`.
    response send(const test_request& asked);

    response get(std::string target, text_pairs headers = {}) {
        return send({"GET", std::move(target), std::move(headers)});
    }
    response del(std::string target, text_pairs headers = {}) {
        return send({"DELETE", std::move(target), std::move(headers)});
    }
    response post(std::string target, std::string body, text_pairs headers = {}) {
        return send({"POST", std::move(target), std::move(headers), std::move(body)});
    }
    response put(std::string target, std::string body, text_pairs headers = {}) {
        return send({"PUT", std::move(target), std::move(headers), std::move(body)});
    }
    response patch(std::string target, std::string body, text_pairs headers = {}) {
        return send({"PATCH", std::move(target), std::move(headers), std::move(body)});
    }

private:
    struct impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice
