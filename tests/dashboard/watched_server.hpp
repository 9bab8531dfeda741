#pragma once

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// It has a dashboard and a manual clock.
struct watched_server : test_server {
    explicit watched_server(overrides changes = {}) : test_server{changes, clock_kind::manual} {
        serve_dashboard();
    }

    /// In steps of the timer that measures the I/O threads' lag, which would look late otherwise.
    void elapse(async::duration time) {
        http_client probe = connect();
        for (const async::duration step = time < 1s ? 25ms : 250ms; time > 0s; time -= step) {
            probe.get("/hello");
            clock.advance(std::min(time, step));
            probe.get("/hello");
        }
        settle();
    }

    /// Returns once the dashboard has taken its next sample.
    void pass(async::duration time = 2s) {
        settle();
        const std::size_t before = snapshot().executors.at(0).history.size();
        elapse(time);
        wait_until([&] { return snapshot().executors.at(0).history.size() > before; });
    }

    /// The uptime from which a snapshot counts. It moves on only as samples are taken.
    [[nodiscard]] double window_start() {
        const sluice::snapshot view = snapshot();
        return view.uptime_s - view.window_s;
    }

    /// Has the client leave after that time.
    void hang_up(http_client& client, async::duration patience) {
        elapse(patience);
        client.reset();
        settle();
    }
};

}  // namespace sluice::testing
