#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sluice/io/detail/packing.hpp>
#include <sluice/server/http/response.hpp>

#include "http/request_data.hpp"

// Requests and responses as they travel between processes, and as background jobs store them. A change here
// is a new `redis::job_format_version` and a new `jobs::format_version`.
//
// Numbers and texts are a `packer`'s. A list is its count and its items.
//
//     request:   method, target, client address, client subject, log prefix, list of path values,
//                list of fields (name, value), list of attachments (type, 1 or 0 for whether it travels,
//                bytes), body
//     response:  status, 1 or 0 for whether it ends the connection, list of fields (name, value), body
//
// Only an upstream's answer to HEAD has a `Content-Length` field, which is empty if the length is unknown.

namespace sluice::detail {

using field_filter = std::function<bool(std::string_view name)>;

/// Nothing if it would be longer than `max_bytes`.
[[nodiscard]] std::optional<std::string> pack_request(const request_data& req, std::size_t max_bytes);
/// Fills in all but the body, which it gives. The request views `bytes`. Throws `undecodable`.
[[nodiscard]] std::string_view unpack_request(std::string_view bytes, request_data& into);
/// The same two without the body. The fields that `omits` accepts are left out, and listed as
/// `withheld_fields`.
void pack_request_head(packer& out, const request_data& req, const field_filter& omits = {});
void unpack_request_head(unpacker& in, request_data& into);

[[nodiscard]] std::string pack_response(const response& answer);
[[nodiscard]] status status_of_packed_response(std::string_view bytes);
/// Throws `undecodable`, or `std::invalid_argument` for what no response can have.
[[nodiscard]] response unpack_response(std::string_view bytes);

}  // namespace sluice::detail
