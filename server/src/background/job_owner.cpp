#include "background/job_owner.hpp"

#include <algorithm>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sluice/middleware/auth.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

#include "http/routing/route_credentials.hpp"

namespace sluice::detail::jobs {

namespace {

/// Only a request with the same client name may see the job.
constexpr char must_be_named = '@';
/// So may one without a name, as that came from a part, such as the body, that a GET lacks.
constexpr char must_not_be_another = '~';

std::string digest_of(const std::vector<std::string>& parts) {
    const boost::uuids::name_generator_sha1 digest{boost::uuids::ns::url()};
    return boost::uuids::to_string(digest(fmt::format("{}", parts)));
}

std::string line_of_name(char kind, const std::string& route, const std::string& name) {
    return fmt::format("{}{} {}", kind, digest_of({route, name}), route);
}

std::string name_by_route(const route& target, const request& req) {
    try {
        return target.options.client(req);
    } catch (...) {
        return {};
    }
}

std::vector<std::string> credentials_of(const route& target, const request& req) {
    std::vector<std::string> all = credentials_beside_query(target, req);
    std::ranges::move(credentials_in_query(req), std::back_inserter(all));
    std::ranges::sort(all);
    return all;
}

}  // namespace

std::string_view idempotency_key(const request& req) {
    const std::string_view key = req.header("Idempotency-Key").value_or("");
    return key.size() >= 2 && key.starts_with('"') && key.ends_with('"') ? key.substr(1, key.size() - 2)
                                                                         : key;
}

std::string owner_of_viewer(std::string_view viewer) {
    const bool is_named = viewer.starts_with(must_be_named) || viewer.starts_with(must_not_be_another);
    const std::string_view name = is_named ? cut(viewer, '\n') : "";
    const std::size_t end_of_path = viewer.find('\n');
    return end_of_path == std::string_view::npos
               ? std::string{name}
               : owner_is_principal + std::string{viewer.substr(end_of_path + 1)};
}

std::vector<std::string> job_owners::owners_for(const request& req) const {
    if (const auto* const user = req.find<principal>()) {
        return {owner_is_principal + user->name};
    }
    std::vector<std::string> all;
    for (const route* const each : routes_) {
        const std::string name = each->options.client ? name_by_route(*each, req) : "";
        if (!name.empty() && name != req.client_address()) {
            for (const char kind : {must_be_named, must_not_be_another}) {
                all.push_back(line_of_name(kind, each->name(), name));
            }
        }
    }
    return all;
}

std::string job_owners::path_for(const request& req) const {
    const auto is_kept = [](char letter) {
        static constexpr alphanumeric_and path_letters{"-._~!$&'()*+,;=:@"};
        return path_letters.has(letter);
    };
    std::string path;
    for (const auto& [kind, text] : pattern_->segments()) {
        path += '/' + percent_encode(kind == route_pattern::segment_kind::literal ? text : req.param(text),
                                     is_kept);
    }
    return path;
}

std::string job_owners::path_and_principal(const request& req) const {
    const auto* const user = req.find<principal>();
    return user ? fmt::format("{}\n{}", path_for(req), user->name) : path_for(req);
}

/// Whether the same client would get the same name in a request for its job.
bool job_owners::is_named_at_resource(const route& target, const request_data& req) const {
    const std::string path = path_for(req);
    request_data later;
    later.method_name = "GET";
    later.target_text = later.encoded_path = path;
    later.fields = req.fields;
    later.peer = req.peer;
    later.bounds = req.bounds;
    later.attachments = req.attachments;
    later.matched_pattern = pattern_;
    for (const std::string& name : pattern_->names()) {
        later.encoded_params.push_back(req.encoded_params.at(target.pattern.index_of(name).value_or(0)));
    }
    return name_by_route(target, later) == req.from->key;
}

void job_owners::set_viewer_and_keys(new_job& job, const route& target, const request_data& req) const {
    constexpr std::size_t max_key_bytes = 255;
    const std::string route = target.name();
    const std::string viewer = job.viewer = path_and_principal(req);
    const std::string name = req.from->key == req.client_address() ? "" : req.from->key;
    if (!name.empty()) {
        job.viewer = line_of_name(is_named_at_resource(target, req) ? must_be_named : must_not_be_another,
                                  route, name) +
                     '\n' + viewer;
    }

    const std::string_view key = idempotency_key(req);
    if (key.size() > max_key_bytes) {
        throw problem{status::bad_request,
                      fmt::format("the Idempotency-Key is longer than {} bytes", max_key_bytes)};
    }
    if (key.empty()) {
        return;
    }
    job.key = fmt::format("{}\n{}\n{}", route, key, viewer);
    if (name.empty() && req.from->user) {
        return;
    }
    std::vector<std::string> scope =
        name.empty() ? credentials_of(target, req) : std::vector<std::string>{"", name};
    job.is_anonymous = scope.empty();
    scope.push_back(job.key);
    job.unscoped_key = std::exchange(job.key, '#' + digest_of(scope));
}

bool job_owners::may_see(const request& req, std::string_view viewer) const {
    if (!viewer.starts_with(must_be_named) && !viewer.starts_with(must_not_be_another)) {
        return viewer == path_and_principal(req);
    }
    std::string_view route_name = cut(viewer, '\n');
    const std::string_view owner = cut(route_name, ' ');
    const auto found = std::ranges::find(routes_, route_name, &route::name);
    const std::string name =
        found != routes_.end() && (*found)->options.client ? name_by_route(**found, req) : "";
    return viewer == path_and_principal(req) &&
           (name.empty() ? owner.starts_with(must_not_be_another)
                         : owner.substr(1) == digest_of({std::string{route_name}, name}));
}

}  // namespace sluice::detail::jobs
