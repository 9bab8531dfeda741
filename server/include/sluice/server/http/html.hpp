#pragma once

#include <string>
#include <string_view>

namespace sluice {

/// For the text of an element, or the value of an attribute in quotes. It does not make a script, a style or
/// a URL safe.
[[nodiscard]] std::string escape_html(std::string_view text);

}  // namespace sluice
