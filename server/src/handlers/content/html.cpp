#include <fmt/format.h>

#include <sluice/server/http/html.hpp>

std::string sluice::escape_html(std::string_view text) {
    std::string escaped;
    escaped.reserve(text.size());
    for (const char letter : text) {
        if (letter == '&' || letter == '<' || letter == '>' || letter == '"' || letter == '\'') {
            fmt::format_to(std::back_inserter(escaped), "&#{};", int{letter});
        } else {
            escaped += letter;
        }
    }
    return escaped;
}
