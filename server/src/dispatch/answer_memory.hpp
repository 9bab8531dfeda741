#pragma once

#include <sluice/server/http/response.hpp>

#include "http/memory_account.hpp"

namespace sluice::detail {

class exchange;

/// The part of an exchange that finds room for its answer in the memory budget.
class answer_memory {
public:
    explicit answer_memory(exchange& owner) noexcept : exchange_{&owner} {}

    /// Before the handler runs: answers 503 if its client has no room for the answer that is to be expected,
    /// or for the copy that a job's submission makes.
    [[gnu::noinline]] bool refuse_if_lacking();
    /// After it has run: learns the answer's size, and counts it until the protocol does. An idempotent
    /// request whose answer is a surprise, and has no room, gets a 503 in its place.
    [[gnu::noinline]] void find_room_for(response& answer);
    /// Counts what the stream's source holds.
    void on_stream(response& answer) noexcept;
    /// For a stream's piece that is a large answer by itself.
    void on_large_piece(std::size_t size, bool is_made_ahead) noexcept;
    /// Moves what the request holds to its client, as far as that is known by now.
    void charge_caller() const noexcept;

    /// The protocol has the answer, and counts it from now on.
    void on_sent() noexcept { answer_share_.clear(); }
    void clear() noexcept {
        answer_share_.clear();
        submission_share_.clear();
    }

private:
    void learn_size(std::size_t size) const noexcept;

    exchange* exchange_;
    /// The answer that is expected, then the answer while middleware has it, and then what a stream's source
    /// holds.
    byte_reservation answer_share_;
    byte_reservation submission_share_;
};

}  // namespace sluice::detail
