#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <sluice/io/detail/descriptor.hpp>
#include <sluice/io/detail/poller.hpp>

#include "transport/output_queue.hpp"

namespace sluice::detail {

class transport;

/// What a connection and its transport share: the socket, the unsent output, and the completions. A result is
/// a byte count, or `-errno`.
class socket_link : public poll_target {
public:
    /// `bytes` are valid during the call. Some may still come after receiving was turned off.
    virtual void on_received(const char* bytes, std::ptrdiff_t result) noexcept = 0;
    /// That much of `unsent` has been sent. The transport no longer refers to any of it.
    virtual void on_sent(std::ptrdiff_t result) noexcept = 0;
    /// Follows `transport::close`. The link may be destroyed by a job that is posted from now on.
    virtual void on_released() = 0;
    [[nodiscard]] virtual transport& carrier() const noexcept = 0;

    std::unique_ptr<output_queue> unsent;  // Null while there is no output.
    descriptor socket;
    /// Whether to receive, and whether to send each time that the socket has room.
    readiness wanted{.input = true};
    bool is_load_watched : 1 = false;  // By `socket_buffer_meter`.
    /// If so, it stays off the ring, whose buffers are small.
    bool prefers_large_reads : 1 = false;
    /// If so, the transport reads only a little, and the link then reads on into memory of its own.
    bool reads_in_place : 1 = false;

    // The rest is the transport's own.
    enum class ring_receive : std::uint8_t { none, armed, cancelling };
    ring_receive on_ring : 2 = ring_receive::none;
    bool reads_directly : 1 = false;
    bool has_ring_change : 1 = false;
    bool is_polled : 1 = false;
    bool is_in_write_batch : 1 = false;

protected:
    explicit socket_link(descriptor connected) noexcept : socket{std::move(connected)} {}
    ~socket_link() = default;

private:
    void on_ready(readiness ready) final;
    void on_broken() final { on_received(nullptr, -ECONNRESET); }
};

}  // namespace sluice::detail
