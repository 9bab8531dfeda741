#include "handlers/openapi/page.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/http/html.hpp>

namespace sluice::detail {
namespace {

// The script takes its one value from an attribute, so that HTML is the only language to escape for.
constexpr std::string_view page_template = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="stylesheet" href="{assets}/swagger-ui.css">
</head>
<body>
<div id="api" data-url="{document}"></div>
<script src="{assets}/swagger-ui-bundle.js"></script>
<script>
const api = document.getElementById("api");
SwaggerUIBundle({{domNode: api, url: new URL(api.dataset.url, location).href, validatorUrl: null}});
</script>
</body>
</html>
)";

/// A relative link also works behind a proxy that puts the app under a prefix.
std::string relative_link(std::string_view from, std::string_view to) {
    std::string link = ".";
    for (auto depth = std::ranges::count(from, '/'); depth > 1; --depth) {
        link += "/..";
    }
    return link += to;
}

}  // namespace

std::string page_assets_path(const openapi_options& about) {
    return about.page + (about.page.ends_with('/') ? "assets" : "/assets");
}

std::string openapi_page(const openapi_options& about) {
    const std::string place =
        about.page_folder.empty() ? about.page_assets : relative_link(about.page, page_assets_path(about));
    std::string_view assets = place;
    assets.remove_suffix(assets.ends_with('/') ? 1 : 0);
    return fmt::format(page_template, fmt::arg("title", escape_html(about.title)),
                       fmt::arg("assets", escape_html(assets)),
                       fmt::arg("document", escape_html(relative_link(about.page, about.path))));
}

}  // namespace sluice::detail
