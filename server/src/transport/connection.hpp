#pragma once

#include <memory>

#include "transport/channel.hpp"
#include "transport/connection_set.hpp"

namespace sluice::detail {

/// Moves bytes between one socket and its protocol.
class connection final : public channel, public timeouts::entry, private poll_target {
public:
    connection(connection_set& owner, descriptor socket, const protocol_factory& make_protocol);

    [[nodiscard]] output_queue& output() override;
    bool flush() override;
    [[nodiscard]] bool blocked() const noexcept override { return wanted_.output || !socket_; }
    void set_reading(bool reading) override;
    void await(awaited what) override;
    void finish() override;
    void close() noexcept override;

    void on_server_stop();

private:
    void on_ready(readiness ready) override;
    void on_broken() override { close(); }
    void on_timeout() override;

    /// Keeps a failure, such as running out of memory, to this connection.
    template <class Action>
    void guarded(Action action) noexcept;
    void receive();
    void send_more();
    void linger();
    void want(readiness wanted);

    connection_set* owner_;
    std::unique_ptr<output_queue> output_;  // Only while there is some.
    descriptor socket_;
    readiness wanted_{.input = true};
    bool input_ended_ : 1 = false;
    bool finishing_ : 1 = false;
    bool still_sending_ : 1 = false;  // The client, since the lingering began or was last extended.
    std::uint8_t linger_rounds_ = 0;
    std::unique_ptr<protocol> protocol_;
};

}  // namespace sluice::detail
