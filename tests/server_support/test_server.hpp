#pragma once

#include <chrono>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <sluice/async/clock.hpp>
#include <sluice/server/app.hpp>

#include "support/captured_log.hpp"
#include "support/http_client.hpp"
#include "support/threads.hpp"

namespace sluice::testing {

using namespace std::literals;

using overrides = std::initializer_list<options::assignment>;

/// Port 0, one I/O thread, two workers and the transport that `SLUICE_TEST_TRANSPORT` names, then `changes`.
[[nodiscard]] settings test_settings(overrides changes = {});

inline const options::assignment one_worker{"executors.default.threads", 1};

enum class clock_kind { real, manual };

/// What has to outlive the app.
struct test_surroundings {
    captured_log logged;
    async::manual_clock clock;

protected:
    std::deque<gate> gates_;
};

/// An app with `test_settings`, which starts when it is first connected to. It comes with these routes:
///
///     GET /hello                  "hello"
///     GET /say/{text}             the text
///     GET /bytes/{count}          that many times 'x'
///     POST, PUT, DELETE /echo     the body
///     GET, POST /fields           "name=value;" for each header field
class test_server : public test_surroundings, public app {
public:
    explicit test_server(overrides changes = {}, clock_kind kind = clock_kind::real)
        : test_server{std::in_place, test_settings(changes), kind} {}
    test_server(std::in_place_t, sluice::settings whole, clock_kind kind = clock_kind::real);
    ~test_server();

    [[nodiscard]] http_client connect();
    /// Sends the bytes on a new connection, and reads one response.
    http_response exchange(std::string_view bytes);
    http_response fetch(std::string_view target);
    /// Sends the request on a new connection and settles, leaving the answer unread.
    [[nodiscard]] http_client begin(std::string_view target, std::string_view method = "GET",
                                    std::string_view body = {});

    /// Returns once the only I/O thread has dealt with what has been sent to it.
    void settle();
    /// Moves the manual clock, settling before and after.
    void advance(async::duration by);

    /// The value of a series, named as in the Prometheus text; -1 if there is none.
    [[nodiscard]] double metric(const std::string& series);
    /// How many jobs of the executor `default` have ended in that way.
    [[nodiscard]] double jobs(const std::string& outcome);

    /// A gate for handlers to wait at. It opens before the app is destroyed, so a failed test still ends.
    [[nodiscard]] gate& make_gate() { return gates_.emplace_back(); }
};

/// Checks that the next response is a problem document with that status, and that the connection then ends.
http_response expect_refusal(http_client& client, int status);

/// Checks for a 503 with `Retry-After` that names `limit`.
void expect_busy(const http_response& answer, std::string_view limit);

}  // namespace sluice::testing
