#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/io/detail/byte_buffer.hpp>
#include <sluice/server/detail/body_source.hpp>

namespace sluice::detail {

/// What a connection has yet to send. Small things are copied together, so that one write sends them
/// all; one large body or file at a time, in the middle, is sent from where it is.
class output_queue {
public:
    /// The size from which a body is not worth copying, and a protocol should stop to flush.
    static constexpr std::size_t large = 65'536;

    [[nodiscard]] byte_buffer& tail() noexcept { return middle_left_ == 0 ? front_ : back_; }

    void append(std::string&& bytes) {
        if (bytes.size() >= large && middle_left_ == 0) {
            middle_left_ = bytes.size();
            body_ = std::move(bytes);
        } else {
            tail().append(bytes);
        }
    }

    /// False if the middle is taken.
    bool append_file(const std::shared_ptr<body_source>& source) noexcept {
        if (middle_left_ > 0 || *source->length == 0) {
            return false;
        }
        middle_left_ = *source->length;
        file_ = source;
        return true;
    }

    [[nodiscard]] std::size_t size() const noexcept { return front_.size() + middle_left_ + back_.size(); }
    [[nodiscard]] bool empty() const noexcept { return front_.empty() && middle_left_ == 0; }

    /// All the bytes in order, but for a file's. Some of the pieces may be empty.
    [[nodiscard]] std::array<std::string_view, 3> pieces() const noexcept {
        const std::size_t in_body = file_ ? 0 : middle_left_;
        return {front_.view(), {body_.data() + body_.size() - in_body, in_body}, back_.view()};
    }

    [[nodiscard]] bool has_file() const noexcept { return file_ != nullptr; }
    [[nodiscard]] std::size_t file_left() const noexcept { return middle_left_; }
    [[nodiscard]] body_source::file_region file_rest() const noexcept {
        return {file_->file()->descriptor, file_->file()->offset + *file_->length - middle_left_};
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
        front_.reset(2 * large);
        back_.reset(0);
    }

private:
    [[gnu::noinline]] void consume_middle(std::size_t count) noexcept {
        if (count < middle_left_) {
            middle_left_ -= count;
            return;
        }
        std::swap(front_, back_);
        front_.consume(count - std::exchange(middle_left_, 0));
        std::string{}.swap(body_);
        file_.reset();
    }

    byte_buffer front_;
    std::size_t middle_left_ = 0;
    std::string body_;
    std::shared_ptr<body_source> file_;
    byte_buffer back_;
};

}  // namespace sluice::detail
