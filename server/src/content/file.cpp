#include <fmt/format.h>

#include <sluice/server/file.hpp>
#include <sluice/server/result.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "content/file_answer.hpp"
#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice {

namespace {

/// Refuses names that begin with a dot, which covers "." and "..". Also refuses empty segments and encoded
/// slashes: they would give a file a second URL, and so bypass a more specific route that guards it.
bool is_servable(std::string_view encoded_path) {
    while (!encoded_path.empty()) {
        const std::string name = detail::percent_decode(detail::cut(encoded_path, '/'));
        if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
            return false;
        }
    }
    return true;
}

response redirect_to_folder(const detail::request_data& req) {
    // A location that began with two slashes would name another host.
    const std::string_view path = req.encoded_path.substr(req.encoded_path.find_first_not_of('/'));
    return redirect(fmt::format("/{}/{}{}", path, req.encoded_query.empty() ? "" : "?", req.encoded_query),
                    status::moved_permanently);
}

}  // namespace

response file::to_response(const request& req) const {
    return detail::answer_with_file(req, detail::open_file(path_), path_);
}

void file::describe(route_description& route) {
    route.needs.local_only_reason = detail::streams_not_serializable;
    route.answers[status::ok].push_back({"*/*"});
    route.answers[status::not_found];
}

response static_files::operator()(const request& req) const {
    if (!req.pattern().ends_with("...}")) {
        throw std::logic_error{"static_files needs a pattern that ends in {name...}"};
    }
    const detail::request_data& data = detail::request_data::of(req);
    if (!is_servable(data.encoded_params.back())) {
        return problem{status::not_found};
    }
    const bool names_folder = data.encoded_path.ends_with('/');
    const std::string path =
        detail::percent_decode(data.encoded_params.back()) + (names_folder ? "index.html" : "");
    detail::opened_file opened = detail::open_beneath(root_, path);
    if (S_ISDIR(opened.facts.st_mode) && !names_folder) {
        return redirect_to_folder(data);
    }
    if (opened.error == ENOENT && ::access(root_.c_str(), F_OK) != 0) {
        return problem{status::not_found, "the folder that was given to static_files does not exist"};
    }
    return detail::answer_with_file(req, std::move(opened), path);
}

}  // namespace sluice
