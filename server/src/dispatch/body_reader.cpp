#include "dispatch/body_reader.hpp"

#include <cassert>

#include <fmt/format.h>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

/// For the exception that is being handled, which storing the body has thrown.
void body_reader::refuse_for_failure() {
    try {
        throw;
    } catch (const problem& no_room) {
        exchange_->refuse(no_room);
    } catch (const std::exception& failure) {
        exchange_->owner().served().log.error(failure.what());
        exchange_->refuse(problem{status::insufficient_storage, "the server has no room for the body"});
    }
}

void body_reader::start() {
    assert(exchange_->phase() == request_phase::reading_body);
    const exchange_ref alive{exchange_};
    const route& matched = *exchange_->matched();
    request_data& request = exchange_->request;
    received_ = 0;
    has_ended_ = false;
    if (length_ > limit()) {
        refuse_as_too_large();
    } else if (matched.needs.streams_body && !matched.executor) {
        exchange_->retain();
        feed_ = std::make_unique<body_feed>(*exchange_);
        request.feed = feed_.get();
        exchange_->run_endpoint();
    } else {
        request.keep_head();
        try {
            request.content.expect(length_.value_or(0), *request.bounds, *request.totals);
        } catch (const problem&) {
            refuse_for_failure();
        }
        if (is_wanted()) {
            exchange_->encoder()->want_body();
        }
    }
}

void body_reader::add(std::string_view piece) {
    if (!is_wanted()) {
        return;
    }
    received_ += piece.size();
    if (received_ > limit()) {
        refuse_as_too_large();
    } else if (!feed_) {
        exchange_->request.content.append(piece);
        if (exchange_->request.content.wants_write()) {
            start_writing();
        }
    } else if (!feed_->push(piece)) {
        on_overflow();
    }
}

void body_reader::end() {
    if (!is_wanted()) {
        return;
    }
    if (feed_) {
        feed_->end();
        return;
    }
    const exchange_ref alive{exchange_};
    has_ended_ = true;
    exchange_->arrival = exchange_->loop().recent_now();
    exchange_->request.content.is_spilled() ? start_writing() : exchange_->run_endpoint();
}

void body_reader::start_writing() {
    if (std::exchange(is_writing_, true)) {
        return;
    }
    if (!has_ended_) {
        exchange_->encoder()->pause_body();
    }
    write_out(exchange_).start_here(async::detail::inherited_state{});
}

task<> body_reader::write_out(exchange_ref) {
    request_body& content = exchange_->request.content;
    bool is_complete = false;
    try {
        while (is_wanted() && !is_complete && (has_ended_ || content.wants_write())) {
            is_complete = has_ended_;
            co_await content.write_out(*exchange_->request.disk, is_complete);
        }
    } catch (...) {
        refuse_for_failure();
    }
    is_writing_ = false;
    if (is_wanted()) {
        is_complete ? exchange_->run_endpoint() : exchange_->encoder()->want_body();
    }
}

void body_reader::on_overflow() {
    exchange_->refuse(refusal_answer(
        refusal_reason::unread_bodies,
        "too much of the bodies that have come is waiting to be read (limits.total_unread_bytes)"));
}

/// A handler that streams the body can go on reading it after it has answered.
bool body_reader::is_wanted() const noexcept {
    return feed_ ? !exchange_->request.context.cancel.is_stopped(stop_scope::handler)
                 : exchange_->phase() == request_phase::reading_body;
}

std::uint64_t body_reader::limit() const noexcept {
    return exchange_->matched()->options.max_body.value_or(exchange_->request.bounds->body_bytes);
}

void body_reader::refuse_as_too_large() {
    exchange_->refuse(problem{
        status::content_too_large,
        fmt::format("the body is longer than {} bytes ({})", limit(),
                    exchange_->matched()->options.max_body ? "the route's max_body" : "limits.body_bytes")});
}

}  // namespace sluice::detail
