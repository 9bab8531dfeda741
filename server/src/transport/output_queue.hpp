#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "http/byte_buffer.hpp"

namespace sluice::detail {

/// What a connection has yet to send. Small things are copied together, so that one write sends them
/// all; one large body at a time is sent from where it is.
class output_queue {
public:
    /// The size from which a body is not worth copying, and a protocol should stop to flush.
    static constexpr std::size_t large = 65'536;

    [[nodiscard]] byte_buffer& tail() noexcept { return body_.empty() ? front_ : back_; }

    void append(std::string&& bytes) {
        if (bytes.size() >= large && body_.empty()) {
            body_ = std::move(bytes);
        } else {
            tail().append(bytes);
        }
    }

    [[nodiscard]] std::size_t size() const noexcept {
        return front_.size() + body_.size() - body_sent_ + back_.size();
    }
    [[nodiscard]] bool empty() const noexcept { return front_.empty() && body_.empty(); }
    /// All the bytes, in order. Some of the pieces may be empty.
    [[nodiscard]] std::array<std::string_view, 3> pieces() const noexcept {
        return {front_.view(), std::string_view{body_}.substr(body_sent_), back_.view()};
    }

    void consume(std::size_t count) noexcept {
        const std::size_t of_front = std::min(count, front_.size());
        front_.consume(of_front);
        body_sent_ += count - of_front;
        if (!body_.empty() && body_sent_ >= body_.size()) {
            std::swap(front_, back_);
            front_.consume(std::exchange(body_sent_, 0) - body_.size());
            std::string{}.swap(body_);
        }
    }

    void clear() noexcept {
        consume(size());
        front_.reset(2 * large);
        back_.reset(0);
    }

private:
    byte_buffer front_;
    std::string body_;
    std::size_t body_sent_ = 0;
    byte_buffer back_;
};

}  // namespace sluice::detail
