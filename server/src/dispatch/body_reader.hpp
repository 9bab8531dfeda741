#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "dispatch/body_feed.hpp"
#include "dispatch/dispatcher.hpp"
#include "http/body_decoder.hpp"

namespace sluice::detail {

class exchange;

/// The part of an exchange that takes the request's body from the protocol, decodes it, and enforces its
/// limits. It stores the whole body before the endpoint runs, unless a light handler streams it.
class body_reader {
public:
    explicit body_reader(exchange& owner) noexcept : exchange_{&owner} {}

    /// `length` is empty if it is not known yet.
    void expect(std::optional<std::uint64_t> length) noexcept { length_ = length; }
    [[nodiscard]] bool is_empty() const noexcept { return length_ == 0; }
    /// Zero if the client has not said.
    [[nodiscard]] std::uint64_t known_length() const noexcept { return length_.value_or(0); }
    /// Asks the protocol for the body, and has the endpoint run when it can.
    [[gnu::noinline]] void start();
    /// For middleware: reads it within a further limit, and tells the chain.
    void read_early(std::uint64_t max_bytes);
    [[nodiscard]] bool was_read_early() const noexcept { return early_limit_ && is_complete_; }

    // For the protocol, after `response_encoder::want_body`.
    void add(std::string_view piece);
    void end();
    /// The protocol has dropped the body, because `limits.total_unread_bytes` was reached.
    [[gnu::cold, gnu::noinline]] void on_overflow();

    /// Counts the copy that the request has made of its head.
    void count_head() noexcept;

    /// Null unless the body is compressed.
    [[nodiscard]] body_decoder* decoder() const noexcept { return decoder_.get(); }
    /// Waits for a turn at bulk work, and decodes one piece. Throws a `problem`.
    task<std::string> decode_piece();

    void release_head() noexcept { head_share_.clear(); }
    void clear() noexcept {
        early_limit_.reset();
        feed_.reset();
        decoder_.reset();
        held_by_decoder_.clear();
    }

private:
    void begin();
    /// For a body that has been read early. False if it has refused the request.
    [[nodiscard]] bool check_size();
    void on_complete();
    [[nodiscard]] bool is_wanted() const noexcept;
    [[nodiscard]] std::uint64_t limit() const noexcept;
    [[nodiscard]] problem too_large(std::string_view body) const;
    /// False if it has refused the request.
    [[nodiscard]] bool choose_decoder();
    [[nodiscard]] bool has_backlog() const noexcept;
    void refuse_for_failure();
    /// False if it has refused the request.
    [[nodiscard]] bool reserve(std::uint64_t size);
    [[nodiscard]] bool count_decoder() noexcept;
    void start_storing();
    task<> store_backlog(exchange_ref);

    exchange* exchange_;
    std::optional<std::uint64_t> length_;
    std::uint64_t received_ = 0;
    std::optional<std::uint64_t> early_limit_;
    bool has_ended_ = false;
    bool is_complete_ = false;
    bool is_storing_ =
        false;  // Decoding, or writing to the temporary file. The protocol is paused meanwhile.
    std::unique_ptr<body_feed> feed_;  // Set if the handler streams the body.
    std::unique_ptr<body_decoder> decoder_;
    std::uint64_t decoded_ = 0;
    byte_reservation held_by_decoder_;
    byte_reservation head_share_;
};

}  // namespace sluice::detail
