#include "handlers/openapi/page.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/http/html.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {
namespace {

// Scripts take their values from attributes, so that HTML is the only language to escape for.
constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en" data-root="{root}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<link rel="service-desc" href="{document}">
)";

constexpr std::string_view viewer_body =
#include <openapi_page.inc>

    ;
constexpr std::string_view viewer_sources =
#include <openapi_page_policy.inc>

    ;

// The notice comes first and the files block nothing, as a firewall may drop their requests without a word.
constexpr std::string_view swagger_body =
    R"html(<div id="notice" style="margin: 2rem; font-family: sans-serif">
<p role="status">Loading Swagger UI from {assets}/</p>
<p><a href="{document}">The OpenAPI document</a> can be read without it.</p>
</div>
<div id="api" data-assets="{assets}"></div>
<script>
const [notice, api] = ["notice", "api"].map((id) => document.getElementById(id));
const load = (tag, properties) => new Promise((onload, onerror) =>
  document.head.append(Object.assign(document.createElement(tag), properties, {{onload, onerror}})));
Promise.all([
  load("link", {{rel: "stylesheet", href: api.dataset.assets + "/swagger-ui.css"}}),
  load("script", {{src: api.dataset.assets + "/swagger-ui-bundle.js"}}),
]).then(() => {{
  const url = new URL(document.querySelector("[rel=service-desc]").getAttribute("href"), location).href;
  SwaggerUIBundle({{domNode: api, url, validatorUrl: null}});
  notice.remove();
}}).catch(() => {{
  notice.firstElementChild.textContent = `Swagger UI could not be loaded from ${{api.dataset.assets}}/. ` +
    "Without the options page_assets and page_folder, this page is a built-in viewer that needs no other files.";
}});
</script>
)html";

/// A relative link also works behind a proxy that puts the app under a prefix.
std::string relative_link(std::string_view from, std::string_view to) {
    std::string link = ".";
    for (auto depth = std::ranges::count(from, '/'); depth > 1; --depth) {
        link += "/..";
    }
    return link += to;
}

/// The origins of those URLs that have one which a policy can name, each after a space.
std::string origins_of(const std::vector<std::string>& urls) {
    static constexpr alphanumeric_and host_letters{".-:"};
    std::string origins;
    for (const std::string& url : urls) {
        if (url.starts_with("http://") || url.starts_with("https://")) {
            const std::size_t start = url.find("//") + 2;
            const std::string origin = url.substr(0, url.find('/', start));
            if (std::ranges::all_of(origin.substr(start), [](char each) { return host_letters.has(each); })) {
                origins += ' ' + origin;
            }
        }
    }
    return origins;
}

}  // namespace

std::string page_assets_path(const openapi_options& about) {
    return about.page + (about.page.ends_with('/') ? "assets" : "/assets");
}

openapi_page::openapi_page(const openapi_options& about) {
    const std::string document = escape_html(relative_link(about.page, about.path));
    html_ = fmt::format(page_head, fmt::arg("root", relative_link(about.page, "/")),
                        fmt::arg("title", escape_html(about.title)), fmt::arg("document", document));

    const std::string place =
        about.page_folder.empty() ? about.page_assets : relative_link(about.page, page_assets_path(about));
    if (place.empty()) {
        html_ += viewer_body;
        policy_ = fmt::format(
            "default-src 'none'; {}; img-src data:; connect-src 'self'{}; base-uri 'none'; form-action "
            "'none'; "
            "frame-ancestors 'self'; require-trusted-types-for 'script'",
            viewer_sources, origins_of(about.servers));
        return;
    }
    std::string_view assets = place;
    assets.remove_suffix(assets.ends_with('/') ? 1 : 0);
    html_ +=
        fmt::format(swagger_body, fmt::arg("assets", escape_html(assets)), fmt::arg("document", document));
}

response openapi_page::operator()() const {
    response page{html_, media::html};
    if (!policy_.empty()) {
        page.set_header("Content-Security-Policy", policy_);
    }
    return page;
}

}  // namespace sluice::detail
