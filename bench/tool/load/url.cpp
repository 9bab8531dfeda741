#include "load/url.hpp"

#include <stdexcept>

#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

namespace sluice::bench {

std::optional<url> parse_typed_url(std::string_view text) {
    text = detail::trim(text);
    const bool has_scheme = text.find("://") < text.find('/') || text.starts_with("unix:/");
    try {
        return detail::parse_url((has_scheme ? "" : "http://") + std::string{text});
    } catch (const std::invalid_argument&) {
        return std::nullopt;
    }
}

std::string request_target(std::string_view typed) {
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    return (typed.starts_with('/') ? "" : "/") +
           detail::percent_encode(typed.substr(0, typed.find('#')), is_visible);
}

}  // namespace sluice::bench
