#pragma once

#include <string_view>

#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>

#include "dispatch/response_encoder.hpp"

namespace sluice::detail {

class exchange;

/// The protocol that a connection speaks after a 101. It is made with that answer, on any thread. From `open`
/// on it belongs to the exchange and its I/O thread.
class tunnel {
public:
    virtual ~tunnel() = default;

    /// Comes first, and may add fields to `answer`. Gives the application's part, for the exchange to host.
    virtual task<> open(exchange& served, async::io_context& home, response_encoder& client,
                        response& answer) = 0;

    /// Does whatever can be done now, and removes from `input` what it uses; the rest is offered again. It is
    /// called for more input, for room to write, and after `response_encoder::want_body`. Only here does it
    /// write.
    virtual void advance(std::string_view& input, bool input_ended) = 0;

    virtual void on_server_stop() noexcept = 0;
    /// The response_encoder is no longer there.
    virtual void on_release() noexcept = 0;
};

}  // namespace sluice::detail
