#pragma once

#include <string>

#include <sluice/server/http/response.hpp>
#include <sluice/server/openapi.hpp>

namespace sluice::detail {

/// Shows the document with the built-in viewer, or with Swagger UI if the options say where that is.
class openapi_page {
public:
    explicit openapi_page(const openapi_options& about);

    [[nodiscard]] response operator()() const;

private:
    std::string html_;
    std::string policy_;  // Empty for Swagger UI, whose needs depend on its version.
};

/// Where the app serves `page_folder`.
[[nodiscard]] std::string page_assets_path(const openapi_options& about);

}  // namespace sluice::detail
