#include "protocols/http1/session.hpp"
#include "targets/protocol_bench.hpp"

namespace sluice::fuzz {
namespace {

std::string without_dates(std::string text) {
    constexpr std::string_view name = "\r\nDate: ";
    for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos;) {
        text.erase(at += name.size(), detail::http_date::length);
    }
    return text;
}

/// Of several faults in one request, the split may decide which is met first.
std::string without_last_reason(const std::string& text) {
    const std::size_t end = text.rfind("\r\nConnection: close\r\n");
    const std::size_t begin = end == std::string::npos ? end : text.rfind("HTTP/1.1 ", end);
    const bool is_refusal = begin != std::string::npos && !text.substr(begin).starts_with("HTTP/1.1 2");
    return is_refusal ? text.substr(0, begin) + "HTTP/1.1 refusal" : text;
}

void check_http1(std::string_view input) {
    static protocol_bench bench;
    static detail::http1_shared shared{bench.thread()};
    const auto answer = [input](const std::function<std::size_t()>& next_size) {
        const auto make = [](detail::channel& wire) {
            return std::make_unique<detail::http1_session>(wire, shared);
        };
        std::string sent = bench.answer(make, input, next_size);
        expect(!sent.starts_with("HTTP/1.1 500"), "no input gives a 500");
        return without_last_reason(without_dates(std::move(sent)));
    };
    const std::string whole = answer([&] { return input.size(); });
    expect(whole.empty() || whole.starts_with("HTTP/1.1 "), "an answer begins with a status line");

    const std::string split = answer(random_sizes(input));
    expect(split == whole,
           "the answers do not depend on where the input is split:\n" + whole + "\n\n" + split);
}

}  // namespace

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long samples take several lines
target http1_target() {
    return {"http1",
            check_http1,
            {"GET /echo/a%20b?c=d HTTP/1.1\r\nHost: h\r\nX-A:  1 \r\nX-B:\r\n\r\nHEAD /echo/ "
             "HTTP/1.1\r\nHost: h\r\n\r\n",
             "POST /later/a HTTP/1.1\r\nHost: h\r\nContent-Length: 3\r\nExpect: 100-continue\r\n\r\nabcGET "
             "/stream HTTP/1.0\r\n\r\n",
             "PUT /echo/ HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: "
             "chunked\r\n\r\n2;a=1\r\nab\r\n1\r\nc\r\n0\r\nT: 1\r\n\r\n",
             "POST /pieces HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\nGET "
             "/stream HTTP/1.1\r\nHost: h\r\n\r\n",
             "POST /none HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nab\r\nGET "
             "http://h/later/\xC3\xA9?\xC3\xA9 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
             "GET /echo/ HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\nOPTIONS * "
             "HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"}};
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace sluice::fuzz
