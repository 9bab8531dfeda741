#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <llhttp.h>

#include <sluice/server/problem.hpp>

#include "http/limits.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {

/// What a request's head says about the connection and the body that follows.
struct framing {
    bool is_1_0 = false;
    bool keep_alive = false;
    bool expects_continue = false;
    bool chunked = false;
    std::uint64_t content_length = 0;

    [[nodiscard]] bool has_body() const noexcept { return chunked || content_length > 0; }
};

class body_sink {
public:
    virtual void on_body(std::string_view piece) = 0;

protected:
    ~body_sink() = default;
};

/// Parses HTTP/1.x requests from bytes, however they are split. It wraps llhttp, and adds the checks that
/// llhttp leaves to a server. The usual head takes a shortcut, `scan_usual_head`. Each call removes from
/// `input` what it has consumed.
///
/// llhttp is reset for each request and paused at the request's end. So it never sees the bytes after an
/// `Upgrade` or a `Connection: close`, and the session decides what to do with them.
class request_parser {
public:
    enum class progress { incomplete, complete, failed };

    explicit request_parser(const limits& bounds) noexcept;
    request_parser(const request_parser&) = delete;
    request_parser& operator=(const request_parser&) = delete;

    /// Begins a request, to be read into `into`, which must be clear.
    void start(request_data& into) noexcept;
    /// On `complete`, the request may still view `input`.
    progress parse_head(std::string_view& input);
    progress parse_body(std::string_view& input, body_sink& sink);

    [[nodiscard]] const framing& head() const noexcept { return framing_; }
    /// Why the last call failed.
    [[nodiscard]] const problem& failure() const noexcept { return *failure_; }

private:
    struct callbacks;

    [[gnu::noinline]] progress parse_any_head(std::string_view& input);
    llhttp_errno_t execute(std::string_view& input) noexcept;
    llhttp_errno_t feed_head(std::string_view& input);
    [[gnu::cold, gnu::noinline]] llhttp_errno_t feed_head_escaping(std::string_view& input);
    [[gnu::cold, gnu::noinline]] llhttp_errno_t restart_escaping(std::string_view& input);
    progress check_head();
    progress check_target_and_fields(bool asks_upgrade);
    progress check_fields();
    bool check_host(std::string_view host);
    [[gnu::cold, gnu::noinline]] progress refuse_oversized_head();
    [[gnu::cold, gnu::noinline]] progress refuse(llhttp_errno_t error);
    [[gnu::cold, gnu::noinline]] progress refuse(status code, const std::string& detail);
    bool count_framing_until(const char* end) noexcept;

    llhttp_t parser_{};
    llhttp_t fresh_{};       // Copying this is quicker than llhttp_init.
    std::string last_host_;  // The last valid Host. The next request's is nearly always the same.
    const limits* limits_;
    request_data* request_ = nullptr;
    framing framing_;
    std::optional<problem> failure_;

    bool escaping_ = false;  // The target has bytes from 0x80 up, and has not ended yet.
    body_sink* sink_ = nullptr;
    const char* framing_start_ = nullptr;
    std::size_t framing_bytes_ = 0;  // Chunk size, extension and trailer bytes since the last data.
};

}  // namespace sluice::detail
