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

    /// Before the handler runs: answers 503 if its client has no room for the answer that is to be expected,
    /// or for the copy that a job's submission makes.
    [[gnu::noinline]] bool refuse_for_lack_of_memory();
    /// After it has run: learns the answer's size, and counts it until the protocol does. An idempotent
    /// request whose answer is a surprise, and has no room, gets a 503 in its place.
    [[gnu::noinline]] void find_room_for(response& answer);
    /// For a stream's piece that is a large answer by itself.
    void on_large_piece(std::size_t size) noexcept;
    /// Moves what the request holds to its client, as far as that is known by now.
    void charge_caller() const noexcept;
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

    /// Null unless a stream is being sent.
    [[nodiscard]] body_pump* pump() const noexcept { return pump_.get(); }
    void on_detach() noexcept;
    void clear() noexcept {
        server_is_stopping_ = false;
        tunnel_.reset();
        answer_share_.clear();
        submission_share_.clear();
    }

private:
    void learn_size(std::size_t size) const noexcept;
    void send_whole(response&& answer);
    [[gnu::cold, gnu::noinline]] void start_refusal(response&& answer);
    task<> send_refusal_later(response answer, async::duration delay, exchange_ref);
    [[gnu::noinline]] void start_stream(response&& answer);
    void send_cached_file(response&& answer, const file_span& whole);
    task<> run_stream(exchange_ref);
    /// Only the first call counts.
    void end_stream(stream_outcome outcome, const std::exception_ptr& failure);
    void record_break() const;
    void send_error_event(const std::exception_ptr& failure) const;
    [[nodiscard]] bool stream_is_endless() const noexcept;
    [[gnu::cold, gnu::noinline]] void start_tunnel(response&& answer);
    task<> run_tunnel_task(task<> work, exchange_ref);

    exchange* exchange_;
    bool server_is_stopping_ = false;
    /// The answer that is expected, then the answer while middleware has it, and then what a stream's source
    /// holds.
    byte_reservation answer_share_;
    byte_reservation submission_share_;
    // At most one of these two is set.
    std::unique_ptr<body_pump> pump_;
    std::shared_ptr<tunnel> tunnel_;
    request_scope stream_scope_;
    request_scope tunnel_scope_;
};

}  // namespace sluice::detail
