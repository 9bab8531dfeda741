#pragma once

#include "upstream/client/client_session.hpp"

// HTTP/1.1 requests, from Beast's serializer.

namespace sluice::detail {

void write_request_head(byte_buffer& output, const client_request& request, const request_origin& origin);
/// An empty piece is the last.
void write_request_chunk(byte_buffer& output, std::string_view piece);

}  // namespace sluice::detail
