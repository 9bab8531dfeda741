#pragma once

#include <functional>
#include <memory>

#include <sluice/io/detail/descriptor.hpp>
#include <sluice/metrics/metrics.hpp>

#include "transport/close_log.hpp"
#include "transport/connection_limit.hpp"
#include "transport/output_pool.hpp"
#include "transport/socket_buffer_meter.hpp"
#include "transport/timeouts.hpp"
#include "transport/transport.hpp"

namespace sluice::detail {

class connection;

/// The connections of one I/O thread, and the buffers that they share so that an idle connection holds none.
/// The set must be empty when it is destroyed.
class connection_set {
public:
    /// What the sets of all threads share.
    struct shared_parts {
        const limits* bounds;
        connection_limit* limit;
        metrics* registry;
        // This thread's own.
        memory_ledger* ledger;
        output_pool* outputs;
    };

    /// `on_empty` is called each time that the last connection has gone.
    connection_set(async::io_context& context, transport& carrier, running_clock& clock,
                   const shared_parts& shared, async::unique_function<void()> on_empty);

    /// Whether another connection is within `limits.connections`. It may close an idle one for that.
    [[nodiscard]] bool make_room();
    /// Serves a connected, non-blocking socket. `knows_client` is false if a proxy has yet to name the
    /// client.
    void adopt(descriptor socket, const protocol_factory& make_protocol, bool knows_client) noexcept;
    /// For a socket that there is no room for.
    void refuse(descriptor socket, bool uses_tls) noexcept;

    /// Has each connection finish its requests in flight, and then close.
    void drain();
    /// Has the requests that have no response yet answered, and then closes every connection.
    void abort();
    [[nodiscard]] bool empty() const noexcept { return count_ == 0; }

private:
    friend connection;

    template <class Action>
    void for_each(Action action);
    template <class Action>
    void open(descriptor socket, const protocol_factory& make_protocol, Action then) noexcept;
    /// Closes the connection that has been idle the longest, perhaps among those of one `newcomer`'s client.
    [[nodiscard]] bool evict_idle(const connection* newcomer);
    /// Comes before idle connections are closed, so that a request that has already arrived is served.
    void read_every_socket();
    void stop_the_rest();
    void destroy_later(connection& closed);

    async::io_context* context_;
    transport* transport_;
    running_clock* clock_;
    const limits* limits_;
    connection_limit* limit_;
    memory_ledger* ledger_;
    output_pool* outputs_;
    counter* accepted_;
    gauge* open_;
    async::unique_function<void()> on_empty_;
    timeouts timeouts_;
    socket_buffer_meter loads_;
    close_log log_;
    async::timer next_request_timer_;
    async::timer last_response_timer_;
    std::size_t count_ = 0;
    std::size_t refusing_ = 0;
    bool draining_ = false;
};

}  // namespace sluice::detail
