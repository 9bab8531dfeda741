#include "http/proxy_preamble.hpp"
#include "targets/target.hpp"
#include "transport/tls/tls_memory.hpp"

namespace sluice::fuzz {
namespace {

void check_preambles(std::string_view input) {
    using enum detail::proxy_preamble::state;
    expect(detail::tls_handshake_bytes(input) < 300'000, "a ClientHello cannot claim much memory");
    std::ignore = detail::looks_like_proxy_preamble(input);

    const detail::proxy_preamble whole = detail::parse_proxy_preamble(input);
    if (whole.progress != complete) {
        return;
    }
    expect(whole.size <= input.size(), "a header lies within the input");
    const detail::proxy_preamble alone = detail::parse_proxy_preamble(input.substr(0, whole.size));
    expect(alone.progress == complete && alone.size == whole.size && alone.client == whole.client,
           "what follows a header does not matter");
    for (std::size_t size = 1; size < std::min<std::size_t>(whole.size, 128); ++size) {
        expect(detail::parse_proxy_preamble(input.substr(0, size)).progress == incomplete,
               "a part of a header is waited for");
    }
}

}  // namespace

target preambles_target() {
    using namespace std::string_literals;
    return {"preambles",
            check_preambles,
            {"PROXY TCP4 192.0.2.1 192.0.2.2 1000 80\r\nGET /", "PROXY TCP6 fd00::1 ::1 1 2\r\n",
             "PROXY UNKNOWN\r\n", "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\2\1\xc0\0\2\2\3\xe8\0\x50GET /"s,
             "\x16\3\1\2\0\1\0\1\xfc\3\3"s}};
}

}  // namespace sluice::fuzz
