#include "http/proxy_preamble.hpp"

#include <algorithm>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

using namespace std::string_view_literals;
using state = proxy_preamble::state;

constexpr std::string_view v1_signature = "PROXY ";
constexpr std::string_view v2_signature = "\r\n\r\n\0\r\nQUIT\n"sv;

/// "PROXY TCP4 SOURCE DESTINATION SOURCE_PORT DESTINATION_PORT", or "PROXY UNKNOWN" and anything.
proxy_preamble parse_v1(std::string_view bytes) {
    constexpr std::size_t max_line_bytes = 107;
    const std::size_t end = bytes.substr(0, max_line_bytes).find("\r\n");
    if (end == std::string_view::npos) {
        return {bytes.size() < max_line_bytes ? state::incomplete : state::malformed};
    }
    std::string_view words = bytes.substr(0, end).substr(v1_signature.size());
    const std::string_view family = cut(words, ' ');
    if (family == "UNKNOWN") {
        return {state::complete, end + 2};
    }
    const std::optional<ip_address> source = ip_address::parse(cut(words, ' '));
    const bool is_valid = (family == "TCP4" || family == "TCP6") && source &&
                          ip_address::parse(cut(words, ' ')) &&
                          from_text<std::uint16_t>(std::string{cut(words, ' ')}) &&
                          from_text<std::uint16_t>(std::string{words});
    return {is_valid ? state::complete : state::malformed, end + 2, source};
}

/// After the signature come the version and command, the family and transport, a length, and the addresses.
proxy_preamble parse_v2(std::string_view bytes) {
    constexpr std::size_t fixed_bytes = 16;
    constexpr unsigned local = 0x20;
    constexpr unsigned proxied = 0x21;
    if (bytes.size() < fixed_bytes) {
        return {state::incomplete};
    }
    const auto byte = [bytes](std::size_t index) -> unsigned {
        return static_cast<unsigned char>(bytes[index]);
    };
    const std::size_t length = byte(14) << 8U | byte(15);
    const unsigned family = byte(12) == proxied ? byte(13) >> 4U : 0;
    const std::size_t address_bytes = std::array<std::size_t, 16>{0, 4, 16}[family];
    if ((byte(12) != local && byte(12) != proxied) || (address_bytes > 0 && length < 2 * address_bytes + 4)) {
        return {state::malformed};
    }
    if (bytes.size() < fixed_bytes + length) {
        return {state::incomplete};
    }
    proxy_preamble found{state::complete, fixed_bytes + length};
    if (address_bytes > 0) {
        found.client = ip_address::parse("0.0.0.0");  // An IPv4 address replaces only the last bytes.
        std::ranges::copy(bytes.substr(fixed_bytes, address_bytes),
                          found.client->bytes.end() - address_bytes);
    }
    return found;
}

}  // namespace

proxy_preamble parse_proxy_preamble(std::string_view bytes) {
    if (bytes.starts_with(v1_signature)) {
        return parse_v1(bytes);
    }
    if (bytes.starts_with(v2_signature)) {
        return parse_v2(bytes);
    }
    return {v1_signature.starts_with(bytes) || v2_signature.starts_with(bytes) ? state::incomplete
                                                                               : state::missing};
}

bool looks_like_proxy_preamble(std::string_view bytes) noexcept {
    return bytes.starts_with(v1_signature) || bytes.starts_with(v2_signature) ||
           bytes.starts_with(v2_signature.substr(4));
}

}  // namespace sluice::detail
