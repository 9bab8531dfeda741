#include "dispatch/body_reader.hpp"

#include <cassert>
#include <system_error>

#include <fmt/format.h>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

/// Refuses the request if `action` finds no room in memory or on disk.
template <class Action>
void body_reader::store(Action action) {
    try {
        action();
    } catch (const problem& no_room) {
        exchange_->refuse(no_room);
    } catch (const std::system_error& failure) {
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
    if (length_ > limit()) {
        refuse_as_too_large();
    } else if (matched.needs.streams_body && !matched.executor) {
        exchange_->retain();
        feed_ = std::make_unique<body_feed>(*exchange_);
        request.feed = feed_.get();
        exchange_->run_endpoint();
    } else {
        request.keep_head();
        store([&] {
            request.content.expect(length_.value_or(0), *request.bounds, exchange_->owner().served().bodies);
        });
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
        store([&] { exchange_->request.content.append(piece); });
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
    store([this] { exchange_->request.content.complete(); });
    exchange_->arrival = exchange_->loop().recent_now();
    if (is_wanted()) {
        exchange_->run_endpoint();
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
