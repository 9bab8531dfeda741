#include "dispatch/job_options.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <sluice/middleware/auth.hpp>

#include "http/caller_timeout.hpp"

namespace sluice::detail {

namespace {

enum class id_source : std::uint8_t { address, principal, route_key };

/// The source keeps a name that a client chooses from passing for another's address or principal.
std::uint64_t make_client_id(id_source source, std::string_view text) noexcept {
    return std::hash<std::string_view>{}(text) << 2U | (static_cast<std::uint64_t>(source) + 1);
}

job_options options_from_head(const route& matched, const request_data& request) {
    const route_options& given = matched.options;
    const std::string key = given.client ? given.client(request) : "";
    const double weight = given.weight ? given.weight(request) : 1;
    if (!(weight > 0)) {
        throw std::invalid_argument{"the route's weight must be above zero"};
    }
    return {.kind = {.route = matched.number},
            .client = key.empty() ? default_client_id(request) : make_client_id(id_source::route_key, key),
            .weight = std::clamp(weight, 1e-3, 1e6)};
}

async::duration timeout_from(std::chrono::milliseconds given) noexcept {
    // A time that has passed must not turn into "no deadline".
    return given.count() < 0 ? async::duration{1}
                             : std::min<std::chrono::milliseconds>(given, std::chrono::years{1});
}

}  // namespace

std::string describe_client(std::uint64_t id, const request_data& request) {
    const auto* const user = request.find<principal>();
    if (id != default_client_id(request)) {
        return fmt::format("key {:04x}", id >> 48U);
    }
    return user ? user->name : request.client_address();
}

std::uint64_t default_client_id(const request_data& request) {
    const auto* const user = request.find<principal>();
    return user ? make_client_id(id_source::principal, user->name)
                : make_client_id(id_source::address, request.peer->address.client_prefix());
}

job_options job_options_for(const route& matched, const request_data& request) {
    const route_options& given = matched.options;
    const request_body& body = request.content;
    job_options options = options_from_head(matched, request);
    options.level = given.priority ? given.priority(request) : priority::normal;
    options.bytes = request.head.size() + body.bytes_in_memory();
    options.bytes_on_disk = body.view().size() - body.bytes_in_memory();
    options.timeout =
        given.deadline_for ? std::optional{timeout_from(given.deadline_for(request))} : given.deadline;
    if (const std::string key = given.affinity ? given.affinity(request) : ""; !key.empty()) {
        options.affinity = std::hash<std::string>{}(key);
    }
    // A proxy's timeout starts at the end of the body, which a handler that streams it has not seen yet.
    if (request.bounds->caller_deadlines && !request.feed) {
        options.caller_timeout = caller_timeout(request.fields, request.bounds->deadline_headers);
    }
    return options;
}

job_options job_options_in_advance(const route& matched, const request_data& request,
                                   std::uint64_t body_length) {
    job_options options = options_from_head(matched, request);
    if (const per_request<priority>& level = matched.options.priority) {
        options.level = level.is_fixed() ? std::min(level(request), priority::highest) : priority::highest;
    }
    options.bytes =
        request.head.size() + (body_length <= request.bounds->body_memory_bytes ? body_length : 0);
    return options;
}

}  // namespace sluice::detail
