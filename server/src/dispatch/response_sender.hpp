#pragma once

#include <memory>
#include <string_view>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/request_context.hpp>

#include "dispatch/body_pump.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/tunnel.hpp"

namespace sluice::detail {

/// The part of an exchange that hands the final response to the protocol: whole, as a stream of pieces, or as
/// a 101 after which a tunnel takes over.
class response_sender {
public:
    explicit response_sender(exchange& owner) noexcept;

    /// Ends the request, as its client holds most of a budget that is exceeded.
    void evict();

    void start(response&& answer);

    // For the protocol.
    /// It may have room for more pieces.
    void on_room() noexcept;
    /// Ends the stream at once, although its producer may have to wait for a step.
    void on_chunk_timeout();
    /// Ends a response that has no end of its own, now or when it begins.
    void on_server_stop() noexcept;
    /// After a 101: see `tunnel::advance`.
    void advance_tunnel(std::string_view& input, bool input_ended, output_queue& output) {
        tunnel_->advance(input, input_ended, output);
    }

    /// For the tunnel: starts a task of the application's, which is stopped as a handler is. What it throws
    /// is logged.
    void start_tunnel_task(task<> work);

    /// Counts a failure after the response has begun.
    void record_break() const;

    /// Null unless a stream is being sent.
    [[nodiscard]] body_pump* pump() const noexcept { return pump_.get(); }
    void on_detach() noexcept;
    void clear() noexcept {
        server_is_stopping_ = false;
        tunnel_.reset();
    }

private:
    void send_whole(response&& answer);
    [[gnu::cold, gnu::noinline]] void start_refusal(response&& answer);
    task<> send_refusal_later(response answer, async::duration delay, exchange_ref);
    [[gnu::noinline]] void start_stream(response&& answer);
    void send_cached_file(response&& answer, const file_span& whole);
    task<> run_stream(exchange_ref);
    /// Only the first call counts.
    void end_stream(stream_outcome outcome, const std::exception_ptr& failure);
    void send_error_event(const std::exception_ptr& failure) const;
    [[nodiscard]] bool stream_is_endless() const noexcept;
    [[gnu::cold, gnu::noinline]] void start_tunnel(response&& answer);
    task<> run_tunnel_task(task<> work, exchange_ref);

    exchange* exchange_;
    bool server_is_stopping_ = false;
    // At most one of these two is set.
    std::unique_ptr<body_pump> pump_;
    std::shared_ptr<tunnel> tunnel_;
    request_scope stream_scope_;
    request_scope tunnel_scope_;
};

}  // namespace sluice::detail
