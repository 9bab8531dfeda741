#include "upstream/client/request_writer.hpp"

#include <memory_resource>

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/serializer.hpp>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

template <class Buffers>
void append_buffers(byte_buffer& output, const Buffers& buffers) {
    for (const boost::asio::const_buffer each : boost::beast::buffers_range_ref(buffers)) {
        output.append({static_cast<const char*>(each.data()), each.size()});
    }
}

}  // namespace

void write_request_head(byte_buffer& output, const client_request& request, const request_origin& origin) {
    namespace http = boost::beast::http;
    using arena_fields = http::basic_fields<std::pmr::polymorphic_allocator<char>>;
    std::array<std::byte, 2048> room;
    std::pmr::monotonic_buffer_resource arena{room.data(), room.size()};
    http::request<http::empty_body, arena_fields> head{std::piecewise_construct, std::tuple{},
                                                       std::tuple{&arena}};
    head.method_string(request.method);
    origin.target_prefix.empty() ? head.target(request.target)
                                 : head.target(origin.target_prefix + std::string{request.target});
    if (std::ranges::none_of(request.fields,
                             [](const field& each) { return equals_ignoring_case(each.name, "Host"); })) {
        head.insert(http::field::host, origin.authority);
    }
    for (const auto& [name, value] : request.fields) {
        head.insert(name, value);
    }
    if (!origin.proxy_authorization.empty()) {
        head.set(http::field::proxy_authorization, origin.proxy_authorization);
    }
    if (request.streams_body) {
        head.chunked(true);
    } else if (has_content_length(request)) {
        head.content_length(request.body.size());
    }
    http::request_serializer<http::empty_body, arena_fields> serializer{head};
    serializer.split(true);
    boost::beast::error_code error;
    serializer.next(error, [&output](auto&, const auto& buffers) { append_buffers(output, buffers); });
}

void write_request_chunk(byte_buffer& output, std::string_view piece) {
    namespace http = boost::beast::http;
    piece.empty() ? append_buffers(output, http::make_chunk_last())
                  : append_buffers(output, http::make_chunk(boost::asio::buffer(piece)));
}

}  // namespace sluice::detail
