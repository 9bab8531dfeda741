#pragma once

#include <string_view>

#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>

#include "dispatch/response_encoder.hpp"
#include "transport/output_queue.hpp"

namespace sluice::detail {

class exchange;

/// The protocol that a connection uses after a 101. It is made with that answer, on any thread. From `open`
/// on it belongs to the exchange and its I/O thread.
class tunnel {
public:
    virtual ~tunnel() = default;

    /// Comes first. Returns the application's task, for the exchange to
    /// start.
    virtual task<> open(exchange& served) = 0;

    /// Does whatever can be done now, and removes from `input` what it uses; the rest is offered again. It is
    /// called for more input, for room to write, and after `response_encoder::wake_tunnel`. The protocol
    /// sends `output` afterwards.
    virtual void advance(std::string_view& input, bool input_ended, output_queue& output) = 0;

    virtual void on_server_stop() noexcept = 0;
    /// The connection has gone, and the encoder with it.
    virtual void on_detach() noexcept = 0;
};

}  // namespace sluice::detail
