#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/server/problem.hpp>
#include <sluice/server/status.hpp>

namespace sluice {

namespace detail {
struct response_access;
}

/// A Content-Type that is known, and checked, when compiling. For any other, use `response::set_header`.
class media_type {
public:
    consteval media_type(const char* text) : text_{text} {
        for (const char letter : text_) {
            if (letter < ' ' || letter > '~') {
                throw std::invalid_argument{"a media type is printable ASCII"};
            }
        }
    }
    [[nodiscard]] constexpr std::string_view text() const noexcept { return text_; }

private:
    std::string_view text_;
};

namespace media {
inline constexpr media_type text{"text/plain; charset=utf-8"};
inline constexpr media_type html{"text/html; charset=utf-8"};
inline constexpr media_type json{"application/json"};
inline constexpr media_type binary{"application/octet-stream"};
}  // namespace media

/// An answer. It owns all that it holds, so it can be made on one thread and sent by another.
/// The server adds `Date` and `Server`, and frames the body itself.
class response {
public:
    /// No body.
    response(status code = status::ok) : code_{detail::checked(code)} {}
    response(std::string body, media_type type = media::text) noexcept
        : type_{type.text()}, body_{std::move(body)} {}
    response(std::string_view body, media_type type = media::text) : type_{type.text()}, body_{body} {}
    response(const char* body, media_type type = media::text) : response{std::string_view{body}, type} {}
    response(const problem& error);

    [[nodiscard]] status code() const noexcept { return code_; }
    [[nodiscard]] std::string_view body() const noexcept { return body_; }
    /// The first field of that name, in any letter case. Valid until the response changes.
    [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept;

    /// Throws `std::invalid_argument` unless it is from 200 to 599.
    response& set_status(status code) &;
    /// Replaces the fields of that name. Throws `std::invalid_argument` if the name or the value cannot
    /// stand in a header. `Content-Length`, `Transfer-Encoding` and `Date` are the server's, and ignored.
    response& set_header(std::string_view name, std::string_view value) &;
    /// As `set_header`, but keeps the other fields of that name.
    response& add_header(std::string_view name, std::string_view value) &;

    response&& set_status(status code) && { return std::move(set_status(code)); }
    response&& set_header(std::string_view name, std::string_view value) && {
        return std::move(set_header(name, value));
    }
    response&& add_header(std::string_view name, std::string_view value) && {
        return std::move(add_header(name, value));
    }

private:
    friend detail::response_access;

    status code_ = status::ok;
    bool closes_ = false;
    bool names_server_ = false;
    std::string_view type_;
    std::string fields_;  // As HTTP/1.1 sends them: "Name: value\r\n" for each.
    std::string body_;
};

}  // namespace sluice
