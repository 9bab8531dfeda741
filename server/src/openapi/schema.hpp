#pragma once

#include <string_view>

namespace sluice::detail {

/// What a `$ref` has before the name of a schema.
inline constexpr std::string_view schema_prefix = "#/components/schemas/";

}  // namespace sluice::detail
