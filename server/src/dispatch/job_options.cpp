#include "dispatch/job_options.hpp"

#include <sluice/middleware/auth.hpp>

namespace sluice::detail {

namespace {

/// The prefix keeps a name that a client chooses from passing for another's address.
std::uint64_t client_of(const request_data& request) {
    const auto* const user = request.find<principal>();
    return user ? std::hash<std::string>{}("principal:" + user->name)
                : std::hash<std::string_view>{}(request.peer->address.client_prefix());
}

}  // namespace

job_options job_options_for(const route& matched, const request_data& request) {
    const route_options& given = matched.options;
    const request_body& body = request.content;
    job_options options{.kind = {.route = matched.number},
                        .level = given.priority ? given.priority(request) : priority::normal,
                        .client = client_of(request),
                        .bytes = request.head.size() + body.bytes_in_memory(),
                        .bytes_on_disk = body.view().size() - body.bytes_in_memory(),
                        .timeout = given.deadline};
    if (const std::string key = given.affinity ? given.affinity(request) : ""; !key.empty()) {
        options.affinity = std::hash<std::string>{}(key);
    }
    return options;
}

}  // namespace sluice::detail
