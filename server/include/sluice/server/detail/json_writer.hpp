#pragma once

#include <string>
#include <string_view>

#include <sluice/server/detail/shape.hpp>

namespace sluice::detail {

[[nodiscard]] std::string write_json(slot value);
/// In quotes. A byte that is not UTF-8 becomes U+FFFD.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace sluice::detail
