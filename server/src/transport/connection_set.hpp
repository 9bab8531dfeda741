#pragma once

#include <functional>
#include <memory>

#include <sluice/io/detail/descriptor.hpp>
#include <sluice/io/detail/poller.hpp>
#include <sluice/metrics/metrics.hpp>

#include "basics/object_pool.hpp"
#include "transport/io_batch.hpp"
#include "transport/timeouts.hpp"

namespace sluice::detail {

class connection;

/// The connections of one I/O thread, and the buffers that they share so that an idle connection holds none.
/// The set must be empty when it is destroyed.
class connection_set {
public:
    /// `on_empty` is called each time that the last connection has gone.
    connection_set(async::io_context& context, poller& sockets, const limits& bounds, metrics& registry,
                   async::unique_function<void()> on_empty);

    /// Serves a connected, non-blocking socket.
    void adopt(descriptor socket, const protocol_factory& make_protocol) noexcept;
    /// Has each connection finish its requests in flight, and then close.
    void drain();
    void close_all();
    [[nodiscard]] bool empty() const noexcept { return count_ == 0; }

private:
    friend connection;

    void destroy_later(connection& closed);

    async::io_context* context_;
    poller* poller_;
    const limits* limits_;
    counter* accepted_;
    gauge* open_;
    async::unique_function<void()> on_empty_;
    timeouts timeouts_;
    object_pool<output_queue> outputs_;
    io_batch batch_{*context_};
    std::size_t count_ = 0;
    bool draining_ = false;
};

}  // namespace sluice::detail
