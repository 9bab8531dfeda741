#pragma once

#include <string>

#include <sluice/async/logger.hpp>
#include <sluice/server/response.hpp>

#include "http/request_data.hpp"

namespace sluice::detail {

/// As nginx counts a request whose client has left. One that has only stopped sending can still read it.
inline constexpr status client_closed_request{499};

/// 503 with `Retry-After`.
[[gnu::cold, gnu::noinline]] response busy_answer(const std::string& detail);
[[gnu::cold, gnu::noinline]] response stopped_answer(stop_reason why);
/// For the exception that is being handled. One that was not meant for the client goes to the log.
[[gnu::cold, gnu::noinline]] response answer_for_exception(const request_data& req,
                                                           const async::logger& log) noexcept;

}  // namespace sluice::detail
