#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sluice/server/http/request.hpp>

// Tells the text that a client has chosen from the server's own.
namespace sluice::detail {

/// The values of the request's path and query, decoded.
[[nodiscard]] std::vector<std::string> values_in_target(const request& req);
/// With those of a URL-encoded form.
[[nodiscard]] std::vector<std::string> arguments_sent_in(const request& req);
/// With those of its header fields and cookies too.
[[nodiscard]] std::vector<std::string> values_sent_in(const request& req);

/// Whether `text` is one of those values or a part of the body, there perhaps in a JSON string.
[[nodiscard]] bool was_sent_in(const request& req, std::string_view text);

}  // namespace sluice::detail
