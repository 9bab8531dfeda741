#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

[[nodiscard]] std::string encode_base64(std::string_view bytes);
/// Nothing unless all of `text` is Base64, with or without padding.
[[nodiscard]] std::optional<std::string> decode_base64(std::string_view text);

}  // namespace sluice::detail
