#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "dispatch/body_feed.hpp"
#include "dispatch/dispatcher.hpp"

namespace sluice::detail {

class exchange;

/// The part of an exchange that takes the request's body from the protocol, and enforces its limits. It
/// stores the whole body before the endpoint runs, unless a light handler streams it.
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

    // For the protocol, after `response_encoder::want_body`.
    void add(std::string_view piece);
    void end();
    /// The protocol has dropped the body, because `limits.total_unread_bytes` was reached.
    [[gnu::cold, gnu::noinline]] void on_overflow();

    void clear() noexcept { feed_.reset(); }

private:
    [[nodiscard]] bool is_wanted() const noexcept;
    [[nodiscard]] std::uint64_t limit() const noexcept;
    [[gnu::cold, gnu::noinline]] void refuse_as_too_large();
    void refuse_for_failure();
    void start_writing();
    task<> write_out(exchange_ref);

    exchange* exchange_;
    std::optional<std::uint64_t> length_;
    std::uint64_t received_ = 0;
    bool has_ended_ = false;
    bool is_writing_ = false;          // To the temporary file. The protocol is paused meanwhile.
    std::unique_ptr<body_feed> feed_;  // Set if the handler streams the body.
};

}  // namespace sluice::detail
