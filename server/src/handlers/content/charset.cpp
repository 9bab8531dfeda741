#include "handlers/content/charset.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/problem.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "plumbing/utf8.hpp"

namespace sluice::detail {

bool is_latin_1(std::string_view charset) noexcept {
    return list_contains("iso-8859-1,iso8859-1,iso_8859-1,latin1,latin-1,windows-1252,cp1252", charset);
}

std::string latin_1_to_utf_8(std::string_view text) {
    constexpr std::u32string_view from_0x80 = U"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ";
    static_assert(from_0x80.size() == 32);
    std::string converted;
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        append_utf8(converted, code >= 0x80 && code < 0xA0 ? from_0x80[code - 0x80U] : char32_t{code});
    }
    return converted;
}

void convert_to_utf_8(std::string& text, std::string_view charset) {
    // UTF-16 and the ISO 2022 family show themselves by control characters. Other charsets agree on the rest.
    const bool is_plain_ascii = std::ranges::all_of(text, [](unsigned char code) {
        return (code >= ' ' && code < 0x7F) || code == '\t' || code == '\r' || code == '\n';
    });
    const std::string_view shown = charset.substr(0, 40);
    if (charset.empty() || (is_plain_ascii && !list_contains("utf-7,utf-16,utf-16le,utf-16be", charset))) {
        return;
    }
    if (is_latin_1(charset)) {
        text = latin_1_to_utf_8(text);
    } else if (!list_contains("utf-8,utf8,us-ascii,ascii", charset)) {
        throw problem{status::unsupported_media_type,
                      fmt::format("the form's charset '{}' is not supported; send it in UTF-8", shown)};
    } else if (utf8_prefix_length(text) < text.size()) {
        throw problem{
            status::bad_request,
            fmt::format("the form declares the charset '{}', but its text is not valid in that", shown)};
    }
}

}  // namespace sluice::detail
