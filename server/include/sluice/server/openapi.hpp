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
    /// Where a page shows the document with Swagger UI, such as "/docs". Empty for no page.
    std::string page{};
    /// The base URL from which browsers load the files of npm's `swagger-ui-dist`.
    std::string page_assets = "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5.36.0";
    /// A folder with the files of `swagger-ui-dist`. If set, the app serves them and ignores `page_assets`.
    std::string page_folder{};
};

}  // namespace sluice
