#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/server/http/cookie.hpp>
#include <sluice/server/http/field.hpp>
#include <sluice/server/http/status.hpp>
#include <sluice/server/problem.hpp>

namespace sluice {

namespace detail {
struct body_source;
struct response_access;
enum class refusal_reason : std::uint8_t;

/// A body that several responses have.
struct shared_text {
    std::string text;
};

/// Marks a 503 that sluice has made under overload.
struct refusal_mark {
    refusal_reason reason{};
    /// The response may be delayed until this long after the request's arrival.
    std::uint16_t max_delay_ms = 0;
};
}  // namespace detail

/// A Content-Type that is checked at compile time. For one known only at run time, use
/// `response::set_header`.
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

/// An HTTP response. It owns all that it holds, so it can be made on one thread and sent by another. The
/// server adds `Date` and `Server`, and frames the body itself. Copies share a streamed body, so send only
/// one.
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
    /// Empty for a stream or a file.
    [[nodiscard]] std::string_view body() const noexcept { return shared_ ? shared_->text : body_; }
    [[nodiscard]] bool is_streamed() const noexcept { return source_ != nullptr; }
    /// The first field of that name, in any letter case. Valid until the response changes.
    [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept;
    /// Every field. Valid until the response changes.
    [[nodiscard]] std::vector<field> headers() const;

    /// Throws `std::invalid_argument` unless it is from 200 to 599.
    response& set_status(status code) &;
    /// Replaces the fields of that name. Throws `std::invalid_argument` if the name or the value is not valid
    /// in a header. `Content-Length`, `Transfer-Encoding` and `Date` are ignored, as the server sets them.
    response& set_header(std::string_view name, std::string_view value) &;
    /// As `set_header`, but keeps the other fields of that name.
    response& add_header(std::string_view name, std::string_view value) &;
    response& remove_header(std::string_view name) &;
    /// Adds a `Set-Cookie` field. Throws `std::invalid_argument` for an invalid name, value, path or domain.
    response& set_cookie(const cookie& given) &;
    /// Replaces the body or stream. The Content-Type stays.
    response& set_body(std::string body) &;

    response&& set_status(status code) && { return std::move(set_status(code)); }
    response&& set_header(std::string_view name, std::string_view value) && {
        return std::move(set_header(name, value));
    }
    response&& add_header(std::string_view name, std::string_view value) && {
        return std::move(add_header(name, value));
    }
    response&& remove_header(std::string_view name) && { return std::move(remove_header(name)); }
    response&& set_cookie(const cookie& given) && { return std::move(set_cookie(given)); }
    response&& set_body(std::string body) && { return std::move(set_body(std::move(body))); }

private:
    friend detail::response_access;

    status code_ = status::ok;
    bool closes_ = false;
    bool names_server_ = false;
    bool lacks_body_ = false;  // It is an upstream's answer to HEAD, and may have a Content-Length field.
    detail::refusal_mark refusal_;
    std::string_view type_;
    std::string fields_;  // As HTTP/1.1 sends them: "Name: value\r\n" for each.
    std::string body_;
    std::shared_ptr<const detail::shared_text> shared_;  // In place of `body_`.
    std::shared_ptr<detail::body_source> source_;
    std::shared_ptr<const problem> problem_;  // Kept until the app's `on_problem` page is applied.
};

/// Sends the client to `location`, in which any byte that a URL cannot have is percent-encoded.
[[nodiscard]] response redirect(std::string_view location, status code = status::see_other);

}  // namespace sluice
