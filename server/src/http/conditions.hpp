#pragma once

#include <ctime>
#include <optional>
#include <string>

#include <sluice/server/http/request.hpp>
#include <sluice/server/http/status.hpp>

// Conditional GET and HEAD requests (RFC 9110, section 13).

namespace sluice::detail {

/// What tells one version of a resource from another.
struct validators {
    std::string etag;                     // A strong one, with its quotes and without a comma.
    std::optional<std::time_t> modified;  // Empty if the time says nothing about the version.
};

/// 304 or 412, if the request's conditions call for one.
std::optional<status> unmet_condition(const request& req, const validators& current);

/// False if `If-Range` names another version.
bool range_applies(const request& req, const validators& current);

[[nodiscard]] bool has_conditions(const request& req) noexcept;

}  // namespace sluice::detail
