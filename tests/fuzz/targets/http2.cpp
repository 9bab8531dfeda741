#include "protocols/http2/http2.hpp"

#include "targets/protocol_bench.hpp"

namespace sluice::fuzz {
namespace {

enum frame_type : char { data = 0, headers = 1, reset = 3, window_update = 8, continuation = 9 };
enum frame_flag : char { end_stream = 1, end_headers = 4 };

std::string request_frame(frame_type type, int flags, char stream, const std::string& payload) {
    return std::string{0, 0,     static_cast<char>(payload.size()), type, static_cast<char>(flags), 0, 0,
                       0, stream} +
           payload;
}

/// In HPACK, as literals that are not indexed.
std::string request_fields(const std::string& method, const std::string& path, const text_pairs& more = {}) {
    text_pairs all{{":method", method}, {":scheme", "http"}, {":authority", "h"}, {":path", path}};
    all.insert(all.end(), more.begin(), more.end());
    std::string block;
    for (const auto& [name, value] : all) {
        block.append({0, static_cast<char>(name.size())})
            .append(name)
            .append(1, static_cast<char>(value.size()))
            .append(value);
    }
    return block;
}

void check_http2(std::string_view input) {
    if (!detail::has_http2()) {
        return;
    }
    static protocol_bench bench;
    static detail::due_list due{bench.thread().context()};
    static const detail::protocol_factory make = detail::make_http2_factory(bench.thread(), due);
    const std::string empty_settings{0, 0, 0, 4, 0, 0, 0, 0, 0};
    const std::string whole = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + empty_settings + std::string{input};
    const std::string sent = bench.answer(make, whole, random_sizes(input));
    expect(sent.find("\"status\":500") == std::string::npos || input.find("500") != std::string_view::npos,
           "no input gives a 500");
}

}  // namespace

target http2_target() {
    const std::string split =
        request_fields("GET", "/echo/a", {{"cookie", "a=1"}, {"cookie", "b=2"}, {"host", "h"}});
    return {"http2",
            check_http2,
            {request_frame(headers, end_stream, 1, split.substr(0, 9)) +
                 request_frame(continuation, end_headers, 1, split.substr(9)) +
                 request_frame(headers, end_stream | end_headers, 3, request_fields("GET", "/stream")) +
                 request_frame(window_update, 0, 3, {0, 0, 0, 9}),
             request_frame(
                 headers, end_headers, 1,
                 request_fields("POST", "/later/b", {{"content-length", "3"}, {"expect", "100-continue"}})) +
                 request_frame(data, end_stream, 1, "abc"),
             request_frame(headers, end_headers, 1, request_fields("POST", "/pieces")) +
                 request_frame(data, 0, 1, "ab") + request_frame(reset, 0, 1, {0, 0, 0, 8})}};
}

}  // namespace sluice::fuzz
