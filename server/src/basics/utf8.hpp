#pragma once

#include <cstddef>
#include <string_view>

#include <boost/nowide/utf/utf.hpp>

namespace sluice::detail {

/// How many bytes the first character has. Zero if the text does not begin with UTF-8.
inline std::size_t utf8_length(std::string_view text) noexcept {
    namespace utf = boost::nowide::utf;
    const char* after = text.data();
    const utf::code_point code = utf::utf_traits<char>::decode(after, after + text.size());
    return utf::is_valid_codepoint(code) ? static_cast<std::size_t>(after - text.data()) : 0;
}

}  // namespace sluice::detail
