#include "dispatch/body_reader.hpp"

#include <cassert>

#include <fmt/format.h>

#include <sluice/executor/detail/step_refused.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "dispatch/exchange.hpp"
#include "http/field_lists.hpp"

namespace sluice::detail {

/// For the exception that is being handled, which storing the body has thrown.
void body_reader::refuse_for_failure() {
    try {
        throw;
    } catch (const problem& no_room) {
        exchange_->refuse(no_room);
    } catch (const step_refused& refused) {
        exchange_->refuse(refusal_answer(refused.refusal));
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): whatever stopped it has answered
    } catch (const std::exception& failure) {
        exchange_->owner().served().log.error(failure.what());
        exchange_->refuse(problem{status::insufficient_storage, "the server has no room for the body"});
    }
}

void body_reader::start() {
    assert(exchange_->phase() == request_phase::reading_body);
    if (!early_limit_) {
        begin();
    } else if (check_size()) {
        exchange_->run_endpoint();
    }
}

void body_reader::read_early(std::uint64_t max_bytes) {
    if (std::exchange(early_limit_, max_bytes)) {
        std::ignore = check_size();
    } else {
        begin();
    }
}

bool body_reader::check_size() {
    const bool fits = exchange_->request.body().size() <= limit();
    if (!fits) {
        exchange_->refuse(too_large("the body"));
    }
    return fits;
}

void body_reader::on_complete() {
    is_complete_ = true;
    early_limit_ ? exchange_->on_body_read_early() : exchange_->run_endpoint();
}

void body_reader::begin() {
    const exchange_ref alive{exchange_};
    const route& matched = *exchange_->matched();
    request_data& request = exchange_->request;
    request.context.times.mark(moment::body_wanted, exchange_->loop().recent_now());
    received_ = 0;
    has_ended_ = is_complete_ = false;
    if (length_ > limit()) {
        exchange_->refuse(too_large("the body"));
        return;
    }
    if (!choose_decoder()) {
        return;
    }
    if (matched.needs.streams_body && !matched.executor && !early_limit_) {
        exchange_->retain();
        feed_ = std::make_unique<body_feed>(*exchange_);
        request.feed = feed_.get();
        exchange_->run_endpoint();
    } else {
        request.keep_head();
        count_head();
        try {
            request.content.expect(length_.value_or(0), *request.bounds, request.memory);
        } catch (const problem&) {
            refuse_for_failure();
        }
        if (is_wanted() && reserve(length_.value_or(0))) {
            exchange_->encoder()->want_body();
        }
    }
}

void body_reader::count_head() noexcept {
    const request_data& request = exchange_->request;
    constexpr std::size_t usual_head_bytes = 2048;  // Part of `exchange::usual_bytes`.
    const std::size_t size = request.head.size() + request.fields.size() * sizeof(field);
    head_share_.resize(size > usual_head_bytes ? size : 0, memory_use::connections, *exchange_);
}

bool body_reader::count_decoder() noexcept {
    return held_by_decoder_.resize_within_cap(decoder_->bytes_held(), memory_use::unread, *exchange_);
}

bool body_reader::reserve(std::uint64_t size) {
    if (size <= negligible_bytes || exchange_->endpoint.preset()) {  // A job has been accepted already.
        return true;
    }
    try {
        exchange_->answer_room.charge_caller();
        if (exchange_->request.content.reserve(size)) {
            return true;
        }
        exchange_->refuse(memory_refusal());
    } catch (const problem&) {
        refuse_for_failure();
    }
    return false;
}

bool body_reader::choose_decoder() {
    request_data& request = exchange_->request;
    const route& matched = *exchange_->matched();
    const std::optional<bool> wanted = matched.options.decode_body;
    if (!request.header("Content-Encoding") || !wanted.value_or(request.bounds->decode_bodies)) {
        return true;
    }
    const std::string coding = combined_value(request.fields, "Content-Encoding");
    // Some clients take the field for the place to name a charset.
    if (coding.empty() || list_contains("identity,none,utf-8,utf8", coding)) {
        return true;
    }
    exchange_->retain();
    decoder_ = body_decoder::make(coding);
    decoded_ = 0;
    if (decoder_) {
        std::erase_if(request.fields, [](const field& each) {
            return list_contains("Content-Encoding,Content-Length", each.name);
        });
    } else if (wanted || matched.needs.reads_body) {
        const problem unknown{status::unsupported_media_type,
                              fmt::format("the Content-Encoding '{:.60}' is not supported; use one of: {}",
                                          coding, body_decoder::known_codings())};
        exchange_->refuse(response{unknown}.set_header("Accept-Encoding", body_decoder::known_codings()));
        return false;
    }
    return true;
}

void body_reader::add(std::string_view piece) {
    if (!is_wanted()) {
        return;
    }
    received_ += piece.size();
    if (received_ > limit()) {
        exchange_->refuse(too_large("the body"));
        return;
    }
    if (decoder_) {
        decoder_->add(std::exchange(piece, {}));
    }
    if ((decoder_ && !count_decoder()) || (feed_ && !feed_->push(piece))) {
        on_overflow();
    } else if (!feed_ && reserve(received_)) {
        exchange_->request.content.append(piece);
        if (has_backlog()) {
            start_storing();
        }
    }
}

void body_reader::end() {
    if (!is_wanted()) {
        return;
    }
    exchange_->request.context.times.mark(moment::body_read, exchange_->loop().recent_now());
    if (feed_) {
        feed_->end();
        return;
    }
    const exchange_ref alive{exchange_};
    has_ended_ = true;
    exchange_->arrival = exchange_->loop().recent_now();
    decoder_ || exchange_->request.content.is_spilled() ? start_storing() : on_complete();
}

task<std::string> body_reader::decode_piece() {
    co_await bulk_queue::slice{*exchange_->request.bulk};
    std::string piece = decoder_->next();
    decoded_ += piece.size();
    if (decoded_ > limit()) {
        throw too_large("once decompressed, the body");
    }
    if (!count_decoder()) {
        on_overflow();
    }
    co_return piece;
}

bool body_reader::has_backlog() const noexcept {
    return exchange_->request.content.wants_write() || (decoder_ && decoder_->has_work());
}

void body_reader::start_storing() {
    if (std::exchange(is_storing_, true)) {
        return;
    }
    if (!has_ended_) {
        exchange_->encoder()->pause_body();
    }
    exchange_->retain();
    // Not within the protocol's call, which `want_body` would enter again.
    exchange_->loop().post([this, alive = exchange_ref{exchange_}] {
        exchange_->start_task(store_backlog(alive), exchange_->own_waits, stop_scope::handler);
    });
}

task<> body_reader::store_backlog(exchange_ref) {
    request_body& content = exchange_->request.content;
    bool is_complete = false;
    try {
        while (is_wanted() && has_backlog()) {
            if (content.wants_write()) {
                co_await content.write_out(*exchange_->request.disk, false);
            } else {
                const std::string piece = co_await decode_piece();
                if (reserve(decoded_)) {
                    content.append(piece);
                }
            }
        }
        is_complete = has_ended_ && is_wanted();
        if (is_complete && decoder_) {
            decoder_->expect_end();
            decoder_.reset();
            held_by_decoder_.clear();
        }
        if (is_complete && content.is_spilled()) {
            co_await content.write_out(*exchange_->request.disk, true);
        }
    } catch (...) {
        refuse_for_failure();
    }
    is_storing_ = false;
    if (is_wanted()) {
        is_complete ? on_complete() : exchange_->encoder()->want_body();
    }
}

void body_reader::on_overflow() {
    exchange_->refuse(refusal_answer(
        refusal_reason::unread_bodies,
        "too much of the bodies that have come is waiting to be read (limits.total_unread_bytes)"));
}

/// A handler that streams the body can go on reading it after it has answered.
bool body_reader::is_wanted() const noexcept {
    if (early_limit_) {
        return !is_complete_ && exchange_->phase() == request_phase::middleware;
    }
    return feed_ ? !exchange_->request.context.cancel.is_stopped(stop_scope::handler)
                 : exchange_->phase() == request_phase::reading_body;
}

std::uint64_t body_reader::limit() const noexcept {
    const route& matched = *exchange_->matched();
    const std::uint64_t usual =
        std::min(matched.options.max_body.value_or(exchange_->request.bounds->body_bytes),
                 early_limit_.value_or(UINT64_MAX));
    return matched.makes_job && !matched.has_job_files && exchange_->endpoint.makes_job()
               ? std::min(usual, matched.max_job_bytes)
               : usual;
}

problem body_reader::too_large(std::string_view body) const {
    const route& matched = *exchange_->matched();
    std::string_view setting = matched.options.max_body ? "the route's max_body" : "limits.body_bytes";
    if (matched.makes_job && !matched.has_job_files && limit() == matched.max_job_bytes) {
        setting = "jobs.max_job_bytes; with Redis, a longer one needs jobs.folder";
    } else if (limit() == early_limit_) {
        setting = "what the route's middleware reads";
    }
    return problem{status::content_too_large,
                   fmt::format("{} is longer than {} bytes ({})", body, limit(), setting)};
}

}  // namespace sluice::detail
