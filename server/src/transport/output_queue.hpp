#pragma once

#include <array>
#include <cassert>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/async/clock.hpp>
#include <sluice/io/detail/byte_buffer.hpp>

#include "http/file_reader.hpp"
#include "http/memory_account.hpp"
#include "http/outgoing_bytes.hpp"

namespace sluice::detail {

/// A connection's unsent output. Small pieces are copied together, so that one write sends them all. One
/// large body or file at a time is sent without copying: the "middle", between the front and back buffers.
class output_queue {
public:
    /// From this size on, a body is not copied, and a protocol should flush before it writes more.
    static constexpr std::size_t large = 65'536;

    [[nodiscard]] byte_buffer& tail() noexcept { return middle_left_ == 0 ? front_ : back_; }

    void append(std::string&& bytes) {
        if (bytes.size() >= large && middle_left_ == 0) {
            middle_left_ = bytes.size();
            body_.own = std::move(bytes);
        } else {
            tail().append(bytes);
        }
    }

    void append(const std::shared_ptr<const shared_text>& bytes) {
        if (bytes->text.size() >= large && middle_left_ == 0) {
            middle_left_ = bytes->text.size();
            body_.shared = bytes;
        } else {
            tail().append(bytes->text);
        }
    }

    /// No large body or file may be queued.
    void append_file(file_span span) noexcept {
        assert(middle_left_ == 0 && span.length > 0);
        middle_left_ = span.length;
        file_ = std::move(span);
    }

    /// Counts the memory that the queue holds now, until it is counted again or cleared.
    void count_in(memory_account& account) noexcept {
        share_.resize(capacity(), memory_use::unsent, account);
    }

    [[nodiscard]] std::size_t capacity() const noexcept {
        return front_.capacity() + body_.size() + back_.capacity();
    }
    [[nodiscard]] std::size_t size() const noexcept { return front_.size() + middle_left_ + back_.size(); }
    [[nodiscard]] bool empty() const noexcept { return front_.empty() && middle_left_ == 0; }

    /// All the bytes in order, except a file's. Some of the pieces may be empty.
    [[nodiscard]] std::array<std::string_view, 3> pieces() const noexcept {
        const std::size_t in_body = has_file() ? 0 : middle_left_;
        return {front_.view(), {body_.view().data() + body_.size() - in_body, in_body}, back_.view()};
    }

    [[nodiscard]] bool has_file() const noexcept { return file_.file != nullptr; }
    [[nodiscard]] file_span file_rest() const noexcept {
        return {file_.file, file_.offset + file_.length - middle_left_, middle_left_};
    }

    void consume(std::size_t count) noexcept {
        const std::size_t of_front = std::min(count, front_.size());
        front_.consume(of_front);
        if (count > of_front) {
            consume_middle(count - of_front);
        }
    }

    void clear() noexcept {
        consume(size());
        front_.reset(3 * large);
        back_.reset(0);
        share_.clear();
    }

    /// Kept here because only a connection that has output needs it.
    struct {
        async::time_point last_progress;
        /// What the socket's own buffer held when that was last checked. Zero after a write.
        std::size_t in_socket = 0;
    } stall;

private:
    [[gnu::noinline]] void consume_middle(std::size_t count) noexcept {
        if (count < middle_left_) {
            middle_left_ -= count;
            return;
        }
        std::swap(front_, back_);
        front_.consume(count - std::exchange(middle_left_, 0));
        body_.release();
        file_ = {};
    }

    byte_buffer front_;
    std::size_t middle_left_ = 0;
    outgoing_bytes body_;
    file_span file_;
    byte_buffer back_;
    byte_reservation share_;
};

}  // namespace sluice::detail
