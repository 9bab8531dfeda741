#pragma once

#include <span>
#include <string>
#include <string_view>

#include <sluice/server/http/request.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

/// Throws `std::invalid_argument` unless both can be written into a header.
void require_valid_field(std::string_view name, std::string_view value);

/// Whether the field is about one connection, so that HTTP/2 forbids it (RFC 9113, section 8.2.2).
[[nodiscard]] constexpr bool is_connection_specific(std::string_view name) noexcept {
    return is_one_of(name, {"Connection", "Keep-Alive", "Proxy-Connection", "TE", "Upgrade"});
}

/// The values of all the fields of that name as one list, which is what they mean (RFC 9110, section 5.3).
[[nodiscard]] std::string combined_value(std::span<const field> fields, std::string_view name);

/// The q-value that an Accept-Encoding list gives a coding (RFC 9110, section 12.5.3). A malformed one is 0.
[[nodiscard]] double weight_of_coding(std::string_view coding, std::string_view accepted);

/// Whether a browser has sent the request for a page of another origin. On plain HTTP, browsers send
/// `Sec-Fetch-Site` only to localhost, so without that it goes by `Origin`.
[[nodiscard]] bool is_from_another_site(const request& req);

/// Adds `name` to the response's `Vary` field, unless `Vary` already covers it.
void add_vary(response& answer, std::string_view name);

}  // namespace sluice::detail
