#pragma once

#include <string>

#include <sluice/server/openapi.hpp>

namespace sluice::detail {

/// The HTML that shows the document with Swagger UI.
[[nodiscard]] std::string openapi_page(const openapi_options& about);

}  // namespace sluice::detail
