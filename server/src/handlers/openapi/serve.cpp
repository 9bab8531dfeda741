#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/server/app.hpp>
#include <sluice/server/http/file.hpp>

#include "handlers/openapi/document.hpp"
#include "handlers/openapi/page.hpp"
#include "http/routing/router.hpp"

namespace sluice {
namespace {

/// Built on first use, as routes and middleware can be added until the app starts.
class lazy_document {
public:
    lazy_document(const detail::router& routes, openapi_options about)
        : routes_{&routes}, about_{std::move(about)} {}

    [[nodiscard]] const std::string& text() const {
        return text_.get(
            [this] { return std::make_unique<std::string>(detail::openapi_document(*routes_, about_)); });
    }

private:
    const detail::router* routes_;
    openapi_options about_;
    async::detail::lazy<std::string> text_;
};

}  // namespace

void app::serve_openapi(const openapi_options& about, route_options options) {
    options.hidden = options.hidden.value_or(true);
    get(about.path, options, [document = std::make_shared<lazy_document>(*scope_->owner, about)] {
        return response{document->text(), media::json};
    });
    if (!about.page.empty()) {
        if (!about.page_folder.empty()) {
            get(detail::page_assets_path(about) + "/{path...}", options, static_files(about.page_folder));
        }
        get(about.page, options, detail::openapi_page{about});
    }
}

}  // namespace sluice
