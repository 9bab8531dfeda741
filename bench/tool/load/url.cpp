#include "load/url.hpp"

#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>

#include "http/syntax.hpp"
#include "http/target.hpp"

namespace sluice::bench {

std::optional<url> url::parse(std::string_view text) {
    url parsed;
    text = detail::trim(text);
    if (const std::size_t end = text.find("://"); end < text.find('/')) {
        parsed.secure = detail::equals_ignoring_case(text.substr(0, end), "https");
        if (!parsed.secure && !detail::equals_ignoring_case(text.substr(0, end), "http")) {
            return std::nullopt;
        }
        text.remove_prefix(end + 3);
    }
    const std::string_view authority = text.substr(0, text.find_first_of("/?#"));
    const std::size_t colon = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
    parsed.authority = authority;
    parsed.host = authority.substr(0, colon);
    std::erase_if(parsed.host, [](char letter) { return letter == '[' || letter == ']'; });
    parsed.port = parsed.secure ? "443" : "80";
    if (colon != std::string_view::npos) {
        parsed.port = authority.substr(colon + 1);
    }
    parsed.target = request_target(text.substr(authority.size()));
    const bool has_open_bracket = authority.starts_with('[') && authority.find(']') == std::string_view::npos;
    if (parsed.host.empty() || has_open_bracket || !detail::is_host(authority) ||
        !detail::from_text<std::uint16_t>(std::string{parsed.port})) {
        return std::nullopt;
    }
    return parsed;
}

std::string request_target(std::string_view typed) {
    std::string target = typed.starts_with('/') ? "" : "/";
    for (const char letter : typed.substr(0, typed.find('#'))) {
        const auto code = static_cast<unsigned char>(letter);
        target += code > ' ' && code < 0x7F ? std::string{letter} : fmt::format("%{:02X}", code);
    }
    return target;
}

}  // namespace sluice::bench
