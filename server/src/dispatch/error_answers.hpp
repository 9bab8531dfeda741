#pragma once

#include <string>
#include <vector>

#include <sluice/async/logger.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/response.hpp>

#include "http/request_data.hpp"
#include "http/response_access.hpp"

namespace sluice::detail {

/// As nginx counts a request whose client has left. One that has only stopped sending can still read it.
inline constexpr status client_closed_request{499};

/// 503 with `Retry-After`.
[[gnu::cold, gnu::noinline]] response busy_answer(const std::string& detail);
[[gnu::cold, gnu::noinline]] response stopped_answer(stop_reason why);

/// Turns what went wrong into answers, in the application's way where it has one. Safe from any thread once
/// the app has started.
struct error_answers {
    async::logger log;
    /// Each is called while an exception is being handled, and rethrows one that is not its own.
    std::vector<async::unique_function<response(const request&)>> catchers{};
    async::unique_function<response(const problem&, const request&)> page{};

    /// For the exception that is being handled. One that was not meant for the client goes to the log.
    [[gnu::cold, gnu::noinline]] [[nodiscard]] response for_exception(const request_data& req) const noexcept;

    /// Gives an answer that was made from a problem the application's page, once.
    void settle_page(response& answer, const request_data& req) const noexcept {
        if (response_access::cause(answer)) {
            replace_page(answer, req);
        }
    }

    void log_exception(std::string_view thrower, const request_data& req) const;

private:
    [[nodiscard]] response catch_from(std::size_t first, const request_data& req) const;
    [[gnu::cold, gnu::noinline]] void replace_page(response& answer, const request_data& req) const noexcept;
};

}  // namespace sluice::detail
