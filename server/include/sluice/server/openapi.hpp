#pragma once

#include <string>
#include <vector>

namespace sluice {

/// For `app::serve_openapi`, which copies it. Like any plain struct, it is for one thread at a time.
struct openapi_options {
    std::string title = "API";
    /// The version of your API.
    std::string version = "0";
    /// In Markdown.
    std::string description{};
    /// The URLs under which clients reach the API. With none, they use the host of the document.
    std::vector<std::string> servers{};

    /// Where the document is served.
    std::string path = "/openapi.json";
    /// Where a page shows the document and lets one try its routes, such as "/docs". Empty for no page.
    std::string page{};
    /// If set, the page is Swagger UI: the base URL of the files of npm's `swagger-ui-dist`.
    std::string page_assets{};
    /// The same, but a folder with those files, which the app then serves. It overrides `page_assets`.
    std::string page_folder{};
};

}  // namespace sluice
