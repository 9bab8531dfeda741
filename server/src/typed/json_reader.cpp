#include <algorithm>

#include <boost/json/basic_parser_impl.hpp>
#include <fmt/format.h>

#include <sluice/server/json.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "basics/utf8.hpp"
#include "http/limits.hpp"
#include "http/request_data.hpp"
#include "typed/slot_filler.hpp"

namespace sluice::detail {
namespace {

/// The position at the end of `before`, counted as an editor does: from 1, and in characters.
std::string line_and_column(std::string_view before) {
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    const auto begins_character = [](unsigned char code) { return (code & 0xC0U) != 0x80U; };
    return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                       std::ranges::count_if(line, begins_character) + 1);
}

/// JSON begins with an ASCII character, which has a zero byte in these encodings.
bool is_utf16_or_32(std::string_view text) noexcept {
    return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
           text.substr(0, 2).find('\0') != std::string_view::npos;
}

std::string explain_syntax(std::string_view text, std::size_t stop, boost::system::error_code error) {
    if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
        return "the JSON is empty";
    }
    std::string cause = error.message();
    if (error == boost::json::error::incomplete) {
        cause = "it ends too early";
    } else if (error == boost::json::error::extra_data) {
        cause = "there is more after its end";
    } else if (stop < text.size() && utf8_length(text.substr(stop)) == 0) {
        cause = "it must be encoded as UTF-8";
    }
    return fmt::format("the JSON is not valid at {}: {}", line_and_column(text.substr(0, stop)), cause);
}

void parse_json(std::string_view text, slot target, std::size_t max_depth, std::string_view limit_name) {
    if (is_utf16_or_32(text)) {
        throw problem{status::bad_request, "the JSON is in UTF-16 or UTF-32; it must be encoded as UTF-8"};
    }
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);

    boost::json::parse_options options;
    options.max_depth = max_depth;
    boost::json::basic_parser<slot_filler> parser{options, target};
    boost::system::error_code error;
    const std::size_t stop = parser.write_some(false, text.empty() ? "" : text.data(), text.size(), error);
    if (!error && stop < text.size()) {
        error = boost::json::error::extra_data;
    }
    if (error == boost::json::error::too_deep) {
        throw problem{status::bad_request,
                      fmt::format("the JSON is nested deeper than {} ({})", limit_name, max_depth)};
    }
    if (error) {
        throw problem{status::bad_request, explain_syntax(text, stop, error)};
    }
}

bool is_json_type(std::string_view content_type) noexcept {
    std::string_view subtype = trim(cut(content_type, ';'));
    const std::string_view type = cut(subtype, '/');
    return equals_ignoring_case(type, "application") &&
           equals_ignoring_case(subtype.substr(subtype.rfind('+') + 1), "json");
}

/// Guards against CSRF. Any site can make a browser post a form or plain text with the user's cookies, but a
/// JSON type needs a preflight. So cross-site requests must have a JSON Content-Type; `curl -d` and the like
/// need not.
bool may_be_from_another_site(const request& req) noexcept {
    return req.header("Origin") && req.header("Sec-Fetch-Site") != "same-origin";
}

}  // namespace

void read_json(std::string_view text, slot target) {
    parse_json(text, target, limits{}.json_depth, "the limit");
}

void read_json_body(const request& req, slot target) {
    if (may_be_from_another_site(req) && !is_json_type(req.header("Content-Type").value_or(""))) {
        throw problem{status::unsupported_media_type,
                      "a browser must send this body with 'Content-Type: application/json'"};
    }
    parse_json(req.body(), target, request_data::of(req).bounds->json_depth, "limits.json_depth");
}

}  // namespace sluice::detail
