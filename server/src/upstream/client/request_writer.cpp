#include "upstream/client/request_writer.hpp"

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/serializer.hpp>
#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

/// `Fields` that give the serializer views of what a request already holds. Beast's own container, which
/// stays empty, would copy and sort them.
class viewed_fields : public boost::beast::http::fields {
public:
    class writer {
    public:
        using const_buffers_type = std::span<const boost::asio::const_buffer>;

        writer(const viewed_fields& fields, unsigned, boost::beast::http::verb) noexcept : fields_{&fields} {}
        [[nodiscard]] const_buffers_type get() const noexcept {
            return {fields_->pieces_.data(), fields_->pieces_.size()};
        }

    private:
        const viewed_fields* fields_;
    };

    template <class... Texts>
    void add(const Texts&... texts) {
        for (const std::string_view each : {std::string_view{texts}...}) {
            pieces_.emplace_back(each.data(), each.size());
        }
    }
    void add_field(std::string_view name, std::string_view value) { add(name, ": ", value, "\r\n"); }

private:
    boost::container::small_vector<boost::asio::const_buffer, 64> pieces_;
};

template <class Buffers>
void append_buffers(byte_buffer& output, const Buffers& buffers) {
    for (const boost::asio::const_buffer each : boost::beast::buffers_range_ref(buffers)) {
        output.append({static_cast<const char*>(each.data()), each.size()});
    }
}

}  // namespace

void write_request_head(byte_buffer& output, const client_request& request, const request_origin& origin) {
    namespace http = boost::beast::http;
    http::request<http::empty_body, viewed_fields> head;
    head.add(request.method, " ", origin.target_prefix, request.target, " HTTP/1.1\r\n");
    if (std::ranges::none_of(request.fields,
                             [](const field& each) { return equals_ignoring_case(each.name, "Host"); })) {
        head.add_field("Host", origin.authority);
    }
    for (const auto& [name, value] : request.fields) {
        head.add_field(name, value);
    }
    if (!origin.proxy_authorization.empty()) {
        head.add_field("Proxy-Authorization", origin.proxy_authorization);
    }
    const fmt::format_int length{request.body.size()};
    if (request.streams_body) {
        head.add_field("Transfer-Encoding", "chunked");
    } else if (has_content_length(request)) {
        head.add_field("Content-Length", {length.data(), length.size()});
    }
    head.add("\r\n");
    http::request_serializer<http::empty_body, viewed_fields> serializer{head};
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
