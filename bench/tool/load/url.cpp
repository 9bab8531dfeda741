#include "load/url.hpp"

#include <sluice/server/detail/from_text.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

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
    const detail::host_and_port_text parts{authority};
    parsed.authority = authority;
    parsed.host = parts.host;
    parsed.port = parts.port.value_or(parsed.secure ? "443" : "80");
    parsed.target = request_target(text.substr(authority.size()));
    const bool has_open_bracket = authority.starts_with('[') && authority.find(']') == std::string_view::npos;
    if (parsed.host.empty() || has_open_bracket || !detail::is_host(authority) ||
        !detail::from_text<std::uint16_t>(std::string{parsed.port})) {
        return std::nullopt;
    }
    return parsed;
}

std::string request_target(std::string_view typed) {
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    return (typed.starts_with('/') ? "" : "/") +
           detail::percent_encode(typed.substr(0, typed.find('#')), is_visible);
}

}  // namespace sluice::bench
