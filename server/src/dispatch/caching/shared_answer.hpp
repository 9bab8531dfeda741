#pragma once

#include <atomic>
#include <string_view>

#include <sluice/async/clock.hpp>
#include <sluice/server/http/response.hpp>

#include "http/conditions.hpp"

namespace sluice::detail {

/// Whether an answer is only for the request that it was made with.
[[nodiscard]] bool is_personal(const response& answer) noexcept;
/// Whether one that is not personal may outlast its run.
[[nodiscard]] bool may_be_kept(const response& answer);

/// What one run has made, for any number of requests on any I/O thread.
struct shared_answer {
    /// Its body is a `shared_body`.
    response original;
    async::time_point made_at;
    /// The workers' time.
    async::duration cost;
    /// Set if it is kept.
    std::optional<validators> version{};
    /// Counted only until it is being renewed.
    mutable std::atomic<unsigned> hits{0};
    mutable std::atomic<bool> is_being_renewed{false};

    /// A copy, or the 304 or 412 that the request's conditions call for. `cache_status` is for the field of
    /// that name (RFC 9211).
    [[nodiscard]] response copy_for(const request& req, std::string_view cache_status) const;
};

}  // namespace sluice::detail
