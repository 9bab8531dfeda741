#include "upstream/transfer.hpp"

#include <fmt/format.h>

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/async/timeout.hpp>

#include "http/response_access.hpp"
#include "plumbing/uncleared_text.hpp"
#include "upstream/outgoing_access.hpp"
#include "upstream/received_head.hpp"

namespace sluice::detail {

transfer::transfer(const transfer_setup& setup) noexcept
    : setup_{setup}, deadline_{setup.thread->context(), [this] { time_out(); }} {}

task<> transfer::read_answer(response& answer, async::time_point deadline) {
    deadline_.expire_at(deadline);
    while (buffers_whole_body_ && !is_complete()) {
        if (has_work()) {
            co_await work(deadline);
        } else {
            co_await changed_.wait();
        }
    }
    deadline_.cancel();
    answer = std::move(head_);
    if (buffers_whole_body_) {
        response_access::body(answer) = std::move(unread_);
    }
}

task<std::optional<std::string>> transfer::read_piece(async::time_point deadline) {
    if (unread_.empty()) {
        deadline_.expire_at(deadline);
    }
    while (unread_.empty() && !is_complete()) {
        if (has_work()) {
            co_await work(deadline);
        } else {
            co_await changed_.wait();
        }
    }
    deadline_.cancel();
    if (unread_.empty()) {
        co_return std::nullopt;
    }
    const bool was_paused = is_buffer_full();
    std::string piece = std::exchange(unread_, {});
    if (was_paused) {
        on_room();
    }
    co_return piece;
}

bool transfer::is_complete() {
    const bool has_all = has_input_ended_ && !(decoder_ && decoder_->has_work());
    if (was_cut_short_ && !has_all && buffers_whole_body_) {
        time_out();
    }
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    if (has_all && decoder_) {
        decoder_->expect_end();
    }
    return has_all;
}

bool transfer::has_work() const noexcept {
    return wants_piece_ || (decoder_ && decoder_->has_work());
}

/// The reader also decodes the answer and makes the request's body, so that those need no task of their own.
task<> transfer::work(async::time_point deadline) {
    if (!decoder_ || !decoder_->has_work()) {
        co_await upload_piece(deadline);
        co_return;
    }
    co_await bulk_queue::slice{setup_.thread->bulk()};
    const std::stop_token stop = co_await this_stop_token{};
    if (stop.stop_requested()) {
        throw cancelled{};
    }
    const bool was_paused = is_buffer_full();
    if (add_to_body(decoder_->next()) && was_paused && !is_buffer_full()) {
        on_room();
    }
}

task<> transfer::upload_piece(async::time_point deadline) {
    wants_piece_ = false;
    async::io_context& loop = setup_.thread->context();
    try {
        task<body_source::piece> timed =
            with_timeout(outgoing_access::source(*setup_.asked)->next(), deadline - loop.now());
        body_source::piece made = co_await std::move(timed);
        upload(std::move(made));
    } catch (const timed_out&) {
        time_out();
    }
}

bool transfer::take_head(const answer_head& head) {
    const bool answers_head = setup_.asked->method() == "HEAD";
    const std::string codings = receive_head(head_, head, answers_head);
    has_head_ = true;
    const bool has_body =
        !answers_head && head_.code() != status::no_content && head_.code() != status::not_modified;
    try {
        if (has_body && !codings.empty()) {
            decoder_ = std::make_unique<answer_decoder>(codings);
        }
    } catch (const upstream_error& error) {
        fail(error);
        return false;
    }
    if (setup_.streams_answer && is_success(head_.code())) {
        buffers_whole_body_ = false;
        changed_.notify();
    } else if (has_body && head.length && !decoder_ && check_size(*head.length)) {
        unread_.reserve(length_ = *head.length);
    }
    return !failure_;
}

bool transfer::take_data(std::string_view piece) {
    if (decoder_) {
        decoder_->add(piece);
    } else {
        add_to_body(piece);
    }
    if (decoder_ || !buffers_whole_body_) {
        changed_.notify();
    }
    return !failure_;
}

bool transfer::add_to_body(std::string_view piece) {
    const std::size_t size = unread_.size() - unfilled_ + piece.size();
    if (buffers_whole_body_ && !check_size(size)) {
        return false;
    }
    memory_budget& budget = setup_.thread->served().memory;
    const std::size_t held = size + (decoder_ ? decoder_->bytes_held() : 0);
    const bool fits = memory_.resize(held, memory_use::bodies, budget);
    if (buffers_whole_body_ && held >= small_body_bytes && (!fits || budget.used() > budget.size() / 4 * 3)) {
        fail({upstream_failure::refused,
              "there is no memory for the answer (limits.memory_bytes, limits.total_body_memory_bytes)"});
        return false;
    }
    if (piece.data() == unread_.data() + unread_.size() - unfilled_) {
        unfilled_ -= piece.size();
    } else {
        const std::size_t replaced = std::min(unfilled_, piece.size());
        unread_.replace(unread_.size() - unfilled_, replaced, piece);
        unfilled_ -= replaced;
    }
    return true;
}

std::span<char> transfer::make_room() {
    constexpr std::size_t max_bytes_in_a_turn = 524'288;
    const std::size_t filled = unread_.size() - unfilled_;
    if (length_ > unread_.size()) {
        resize_uncleared(unread_, std::min(length_, filled + max_bytes_in_a_turn));
        unfilled_ = unread_.size() - filled;
    }
    return std::span{unread_}.last(unfilled_);
}

bool transfer::check_size(std::uint64_t size) {
    const std::size_t most = (*setup_.settings)->max_response_bytes;
    if (size > most) {
        fail({upstream_failure::invalid,
              fmt::format("the answer has more than {} bytes (max_response_bytes)", most)});
    }
    return size <= most;
}

void transfer::take_end(bool resume_inline) noexcept {
    if (!has_head_) {
        fail({upstream_failure::broken, "the connection ended without an answer"});
    }
    has_input_ended_ = true;
    resume_inline ? changed_.notify_here() : changed_.notify();
}

void transfer::fail(const upstream_error& error) noexcept {
    if (!failure_) {
        failure_ = std::make_exception_ptr(error);
    }
    changed_.notify();
}

void transfer::time_out() noexcept {
    if (!has_input_ended_ || decoder_) {
        fail({upstream_failure::timed_out,
              buffers_whole_body_ ? "there was no whole answer" : "its stream has stalled"});
    }
}

void transfer::cut_short() noexcept {
    was_cut_short_ = true;
    changed_.notify();
}

void transfer::ask_for_upload() noexcept {
    wants_piece_ = true;
    changed_.notify();
}

bool transfer::is_buffer_full() const noexcept {
    constexpr std::size_t window_bytes = 262'144;
    return (!buffers_whole_body_ && unread_.size() >= window_bytes) ||
           (decoder_ && decoder_->backlog() >= window_bytes);
}

}  // namespace sluice::detail
