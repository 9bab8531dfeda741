#pragma once

#include <string>
#include <string_view>

namespace sluice::detail {

[[nodiscard]] bool is_latin_1(std::string_view charset) noexcept;
/// ISO-8859-1 as browsers read it, which is Windows-1252.
[[nodiscard]] std::string latin_1_to_utf_8(std::string_view text);

/// Converts a form's text from the charset that the form declares. With none, the bytes stay as they are.
/// Throws a `problem` if it cannot.
void convert_to_utf_8(std::string& text, std::string_view charset);

}  // namespace sluice::detail
