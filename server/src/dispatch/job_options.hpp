#pragma once

#include <sluice/executor/detail/job.hpp>

#include "http/request_data.hpp"
#include "routing/route.hpp"

namespace sluice::detail {

/// The request's principal if it has one, or else its address.
[[nodiscard]] std::uint64_t default_client_id(const request_data& request);

/// What an executor needs to know about a request. Throws what the route's `per_request` functions throw.
[[nodiscard]] job_options job_options_for(const route& matched, const request_data& request);

/// The same before the body has been read. A priority that may depend on the body counts as the highest.
[[nodiscard]] job_options job_options_in_advance(const route& matched, const request_data& request,
                                                 std::uint64_t body_length);

/// For people. A key that a route has chosen may be a credential, so only part of its hash is given.
[[nodiscard]] std::string describe_client(std::uint64_t id, const request_data& request);

}  // namespace sluice::detail
