#pragma once

#include <memory>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/server/detail/body_source.hpp>

#include "dispatch/response_encoder.hpp"

namespace sluice::detail {

/// Passes a streamed answer from its source to its protocol, as fast as the client reads.
class body_pump {
public:
    /// `client` is the exchange's own pointer, which becomes null when the protocol lets go.
    body_pump(async::io_context& home, response_encoder* const& client, std::shared_ptr<body_source> source);

    /// Sends all of the body, but does not end the stream. Throws what the source throws, or `cancelled`.
    task<> run();

    void on_room() noexcept { room_.notify(); }
    /// Only a write can tell a client that has left from one that has just stopped sending.
    void probe_client() {
        if (is_endless()) {
            send_filler();
        }
    }
    [[nodiscard]] bool is_endless() const noexcept { return !source_->filler.empty(); }

private:
    [[nodiscard]] response_encoder& client() const;
    void put_off_filler();
    void send_filler();

    async::io_context* home_;
    response_encoder* const* client_;
    std::shared_ptr<body_source> source_;
    async::detail::wakeup room_;
    async::timer silence_;
};

}  // namespace sluice::detail
