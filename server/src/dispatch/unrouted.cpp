#include "dispatch/unrouted.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "http/target.hpp"

namespace sluice::detail {
namespace {

/// Names a route whose path differs only by a slash too many or too few.
response not_found_answer(const router& routes, const request_data& request) {
    std::string bare{request.encoded_path};
    bare.erase(std::unique(bare.begin(), bare.end(), [](char a, char b) { return a == '/' && b == '/'; }),
               bare.end());
    if (bare.size() > 1 && bare.ends_with('/')) {
        bare.pop_back();
    }
    std::vector<std::string_view> params;
    const listener_set listener = request.peer->listener;
    for (const std::string& near : {bare, bare + '/'}) {
        const route* const found = routes.find(request.method_name, near, params, listener);
        if (found && found->handler.serves_folder && near == std::string{request.encoded_path} + '/') {
            return redirect_to_folder(request);
        }
        if (!routes.allowed_methods(near, listener).empty()) {
            return problem{status::not_found,
                           fmt::format("no route has this path, but one has '{:.200}'", near)};
        }
    }
    return problem{status::not_found, "no route has this path"};
}

}  // namespace

response unrouted_answer(const router& routes, const request_data& request) {
    const std::string allowed = routes.allowed_methods(request.encoded_path, request.peer->listener);
    if (allowed.empty()) {
        return not_found_answer(routes, request);
    }
    response answer = request.method_name == "OPTIONS"
                          ? response{status::no_content}
                          : problem{status::method_not_allowed, "this path takes " + allowed};
    return std::move(answer).set_header("Allow", allowed);
}

}  // namespace sluice::detail
