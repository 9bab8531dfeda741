#pragma once

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include <sluice/async/logger.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/server/upstream/upstream_error.hpp>

#include "http/refusal.hpp"
#include "http/request_data.hpp"
#include "http/response_access.hpp"
#include "plumbing/log_throttle.hpp"

namespace sluice::detail {

struct route;

/// For a status of a `stop_rule`.
[[gnu::cold, gnu::noinline]] response stopped_answer(status code);

/// Whether a 503 would ask the client to repeat what the handler may have done.
[[nodiscard]] bool may_have_acted(const request_data& req, const route* matched) noexcept;
/// In place of such a 503.
[[gnu::cold, gnu::noinline]] response cut_off_answer();

/// Turns what went wrong into answers, in the application's way where it has one. Safe from any thread once
/// the app has started.
struct error_answers {
    async::logger log;
    /// Each is called while an exception is being handled, and rethrows one that is not its own.
    std::vector<async::unique_function<response(const request&)>> catchers{};
    async::unique_function<response(const problem&, const request&)> page{};
    /// An outage fails every request.
    mutable log_throttle failed_calls{std::chrono::seconds{1}};
    /// The hashes of the advice that has been logged.
    mutable std::array<std::atomic<std::size_t>, 256> advised{};

    /// For the exception that is being handled. One that was not meant for the client goes to the log.
    [[gnu::cold, gnu::noinline]] [[nodiscard]] response for_exception(const request_data& req,
                                                                      const route* matched) const noexcept;

    /// If the answer was made from a `problem`, gives it the application's error page, once.
    void apply_error_page(response& answer, const request_data& req, const route* matched) const noexcept {
        if (response_access::cause(answer)) {
            replace_page(answer, req, matched);
        }
    }

    void log_exception(std::string_view thrower, const route* matched) const;

private:
    /// Logs what a problem's notes have for the log. Gives the problem to send instead, if there is one.
    [[nodiscard]] std::optional<problem> heed_notes(const problem& error, const request_data& req,
                                                    const route* matched) const;
    void log_failed_call(const upstream_error& failed, const route* matched) const;
    [[nodiscard]] response catch_from(std::size_t first, const request_data& req) const;
    [[gnu::cold, gnu::noinline]] void replace_page(response& answer, const request_data& req,
                                                   const route* matched) const noexcept;
};

}  // namespace sluice::detail
