#pragma once

#include <string>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// A listening socket on loopback, whose connections the test itself answers.
class scripted_upstream {
public:
    explicit scripted_upstream(int backlog = 128, const char* host = "127.0.0.1",
                               std::uint16_t wanted_port = 0);

    [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port); }
    [[nodiscard]] http_client accept() const;
    [[nodiscard]] bool has_caller() const { return !listener_.is_quiet(); }

    std::uint16_t port = 0;

private:
    http_client listener_;
};

/// The head, and the body if that has a `Content-Length`.
std::string read_request(http_client& caller);
/// Empty if the request has no such field.
[[nodiscard]] std::string field_in(std::string_view request, const std::string& name);
/// Each of `fields` ends in CRLF.
[[nodiscard]] std::string answer_text(int status, std::string_view body = {}, std::string_view fields = {});

[[nodiscard]] inline bool has(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// The failure that the call throws, if it does.
template <class T>
std::optional<upstream_failure> failure_of(task<T> call) {
    try {
        sync_wait(std::move(call));
        return std::nullopt;
    } catch (const upstream_error& error) {
        return error.why();
    }
}

/// A `test_server` with the upstream `other`, at `url` unless that is empty. It has these routes too:
///
///     GET /call/{rest...}     the upstream's answer to GET /rest, which must be 2xx
///     POST /call/{rest...}    the same for POST, with the body
class calling_server : public test_server {
public:
    explicit calling_server(const std::string& url, overrides changes = {},
                            clock_kind kind = clock_kind::real);

    /// How many attempts have ended in that way.
    [[nodiscard]] double attempts(const std::string& outcome);
    [[nodiscard]] double upstream_metric(const std::string& name);

    sluice::upstream& other;
};

}  // namespace sluice::testing
