#include <filesystem>

#include <sluice/server/http/file.hpp>
#include <sluice/server/typed/result.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/content/file_answer.hpp"
#include "handlers/content/file_cache.hpp"
#include "handlers/content/media_types.hpp"
#include "http/client_text.hpp"
#include "http/field_lists.hpp"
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

/// Whether the path is what remains of the value after its `..` have been resolved, as by `weakly_canonical`.
bool is_resolved_escape(const std::string& value, std::string_view path) {
    if (!detail::has_segment(value, "..")) {
        return false;
    }
    const std::string normal =
        std::filesystem::path{value.substr(value.find_first_not_of('/'))}.lexically_normal();
    std::string_view outside = normal;
    while (outside.starts_with("../")) {
        outside.remove_prefix(3);
    }
    return outside.size() < normal.size() && !outside.empty() &&
           (path.starts_with(outside) || path.find('/' + std::string{outside}) != std::string_view::npos);
}

/// Whether the client has made the path leave the folder that the handler meant: by a `..`, or by an absolute
/// path, which `std::filesystem::path`'s `/` puts in the folder's place.
bool is_steered_by_client(const request& req, const std::string& path) {
    const auto climbs = [](std::string_view text) { return detail::has_segment(text, ".."); };
    const bool is_absolute = path.starts_with('/');
    if (climbs(path) &&
        (std::ranges::any_of(detail::values_sent_in(req), climbs) || detail::was_sent_in(req, ".."))) {
        return true;
    }
    // Header fields are left out, as proxies send paths in them, such as X-Forwarded-Prefix.
    const auto steers = [&](const std::string& value) {
        return is_resolved_escape(value, path) ||
               (value.size() > 1 && value.starts_with('/') && path.starts_with(value));
    };
    return std::ranges::any_of(is_absolute ? detail::arguments_sent_in(req) : detail::values_in_target(req),
                               steers) ||
           ((is_absolute || climbs(path)) && detail::was_sent_in(req, path));
}

/// Browsers ask for HTML only when they navigate. A path with a known extension names a file all the same.
bool is_navigation(const request& req, std::string_view path) {
    return detail::combined_value(req.headers(), "Accept").find("text/html") != std::string::npos &&
           detail::media_type_of_file(path).text() == media::binary.text();
}

response answer_with_best_coding(const request& req, const std::string& root, const std::string& path,
                                 detail::opened_file plain) {
    const std::string accepted = detail::combined_value(req.headers(), "Accept-Encoding");
    std::string_view chosen;
    double best = 0;
    const std::time_t written = plain.facts.st_mtim.tv_sec;
    for (const auto& [coding, suffix] : {std::pair{"br", ".br"}, {"zstd", ".zst"}, {"gzip", ".gz"}}) {
        if (const double weight = detail::weight_of_coding(coding, accepted); weight > best) {
            // One that is older than the file was left by an earlier build.
            if (detail::opened_file sibling =
                    detail::file_cache::open(detail::request_data::of(req), root, path + suffix);
                S_ISREG(sibling.facts.st_mode) && sibling.facts.st_mtim.tv_sec >= written) {
                plain = std::move(sibling);
                chosen = coding;
                best = weight;
            }
        }
    }
    response answer = detail::answer_with_file(req, std::move(plain), path);
    if (!chosen.empty() && answer.code() < status::moved_permanently) {
        answer.add_header("Content-Encoding", chosen);
    }
    detail::add_vary(answer, "Accept-Encoding");
    return answer;
}

}  // namespace

response file::to_response(const request& req) const {
    if (is_steered_by_client(req, path_)) {
        return problem{status::not_found};
    }
    return detail::answer_with_file(req, detail::open_file(path_), path_);
}

void file::describe(route_description& route) {
    route.needs.unstorable_reason = detail::streams_not_serializable;
    detail::describe_answer(route, "*/*", "{}");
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
    std::string path =
        detail::percent_decode(data.encoded_params.back()) + (names_folder ? "index.html" : "");
    detail::opened_file opened = detail::file_cache::open(data, root_, path);
    if (S_ISDIR(opened.facts.st_mode) && !names_folder) {
        return detail::redirect_to_folder(data);
    }
    if (opened.error == ENOENT && ::access(root_.c_str(), F_OK) != 0) {
        return problem{status::not_found, "the folder that was given to static_files does not exist"};
    }
    const bool may_be_page = options_.single_page && (opened.error == ENOENT || opened.error == ENOTDIR);
    if (may_be_page && is_navigation(req, detail::percent_decode(data.encoded_params.back()))) {
        path = "index.html";
        opened = detail::file_cache::open(data, root_, path);
    }
    response answer = options_.precompressed && S_ISREG(opened.facts.st_mode)
                          ? answer_with_best_coding(req, root_, path, std::move(opened))
                          : detail::answer_with_file(req, std::move(opened), path);
    if (may_be_page) {
        detail::add_vary(answer, "Accept");
    }
    return answer;
}

}  // namespace sluice
