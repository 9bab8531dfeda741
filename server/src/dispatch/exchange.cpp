#include "dispatch/exchange.hpp"

#include <system_error>

#include <fmt/format.h>

namespace sluice::detail {

exchange::exchange(dispatcher& owner) noexcept
    : owner_{&owner}, deadline_{owner.context(), [this] { give_up(stop_reason::deadline); }}, heavy_{owner} {
    bounds = &owner.served().bounds;
    log_tag = &log_prefix;
}

void exchange::begin(response_encoder& client, std::optional<std::uint64_t> body_length) {
    client_ = &client;
    body_length_ = body_length;
    arrival_ = owner_->context().recent_now();
    const router& routes = owner_->served().routes;
    matched = routes.find(method_name, encoded_path, encoded_params, peer->listener);
    const layer_list& layers =
        matched ? matched->layers
                : routes.layers_near(header("Access-Control-Request-Method").value_or(""), encoded_path);
    layers.empty() ? enter_endpoint() : enter_chain(layers);
}

void exchange::begin_routed(response_encoder& client, const route& chosen, std::uint64_t body_length,
                            const taken_job& job) {
    client_ = &client;
    body_length_ = body_length;
    arrival_ = owner_->context().recent_now();
    matched = &chosen;
    taken_ = &job;
    enter_endpoint();
}

void exchange::enter_chain(const layer_list& layers) {
    chain_ = std::make_unique<middleware_chain>(*this, layers);
    terms = {.kind = {.owner = matched ? matched->number : 0}};
    host(answer_from_chain(keep()), undeliverable_);
}

task<> exchange::answer_from_chain(exchange_hold) {
    response given = co_await chain_->call(0);
    if (!at_home()) {
        co_await owner_->context().schedule();
    }
    conclude(owner_->context().refresh_now(), std::move(given));
}

void exchange::enter_endpoint() {
    if (!matched) {
        answer_unrouted();
        return;
    }
    // What is answered within this call is never in flight beside another request of this thread.
    const bool passes_through =
        body_length_ == 0 && !matched->executor && matched->handler.plain && !matched->options.max_in_flight;
    if (passes_through || enter_flight()) {
        body_length_ == 0 ? invoke() : ask_for_body();
    }
}

void exchange::answer_unrouted() {
    const std::string allowed = owner_->served().routes.allowed_methods(encoded_path, peer->listener);
    if (allowed.empty()) {
        answer(problem{status::not_found, "no route has this path"});
    } else if (method_name == "OPTIONS") {
        answer(response{status::no_content}.set_header("Allow", allowed));
    } else {
        answer(response{problem{status::method_not_allowed, "this path takes " + allowed}}.set_header(
            "Allow", allowed));
    }
}

bool exchange::enter_flight() {
    in_flight_ = true;
    const std::size_t most = matched->options.max_in_flight.value_or(bounds->route_in_flight);
    if (++matched->in_flight <= most) {
        return true;
    }
    answer(busy_answer(
        fmt::format("the route has {} requests in flight ({})", most,
                    matched->options.max_in_flight ? "its max_in_flight" : "limits.route_in_flight")));
    return false;
}

template <class Action>
void exchange::store_body(Action action) {
    try {
        action();
    } catch (const problem& no_room) {
        refuse(no_room);
    } catch (const std::system_error& failure) {
        owner_->served().log.error(failure.what());
        refuse(problem{status::insufficient_storage, "the server has no room for the body"});
    }
}

void exchange::ask_for_body() {
    const exchange_hold held = keep();
    if (body_length_ > body_limit()) {
        refuse_large_body();
    } else if (matched->description.needs.streams_body && !matched->executor) {
        outlive_call();
        feed = std::make_shared<body_feed>(*owner_, client_);
        invoke();
    } else {
        keep_head();
        store_body([this] { content.expect(body_length_.value_or(0), *bounds, owner_->served().bodies); });
        if (!answered_) {
            client_->want_body();
        }
    }
}

void exchange::add_body(std::string_view piece) {
    if (feed ? stop.stop_requested() : answered_) {
        return;
    }
    body_seen_ += piece.size();
    if (body_seen_ > body_limit()) {
        refuse_large_body();
    } else if (!feed) {
        store_body([&] { content.append(piece); });
    } else if (!feed->push(piece)) {
        refuse_unread();
    }
}

void exchange::end_body() {
    if (feed) {
        if (!stop.stop_requested()) {
            feed->end();
        }
    } else if (!answered_) {
        const exchange_hold held = keep();
        store_body([this] { content.complete(); });
        arrival_ = owner_->context().recent_now();
        if (!answered_) {
            invoke();
        }
    }
}

std::uint64_t exchange::body_limit() const noexcept {
    return matched->options.max_body.value_or(bounds->body_bytes);
}

void exchange::refuse_large_body() {
    refuse(problem{status::content_too_large,
                   fmt::format("the body is longer than {} bytes ({})", body_limit(),
                               matched->options.max_body ? "the route's max_body" : "limits.body_bytes")});
}

void exchange::refuse_unread() {
    refuse(busy_answer(
        "too much of the bodies that have come is waiting to be read (limits.total_unread_bytes)"));
}

void exchange::invoke() {
    if (matched->executor || matched->handler.coroutine) {
        invoke_for_later();
        return;
    }
    const async::time_point began = owner_->context().recent_now();
    response given = call_plain();
    const async::time_point now = owner_->context().refresh_now();
    check_blocking(now - began);
    answer_at(now, std::move(given));
}

void exchange::invoke_for_later() {
    outlive_call();
    try {
        set_terms();
    } catch (...) {
        answer(answer_for_exception());
        return;
    }
    if (!matched->executor) {
        if (terms.deadline > async::duration{}) {
            deadline_.expire_at(arrival_ + *terms.deadline);
        }
        host(answer_from_coroutine(keep()), stop);
    } else if (abandoned.stop_requested()) {
        give_up(stop_reason::client_gone);
    } else {
        heavy_.start(keep());
        owner_->context().refresh_now();  // The backend may have run it here.
    }
}

void exchange::set_terms() {
    if (taken_) {
        terms = {.kind = {.owner = matched->number},
                 .level = taken_->level,
                 .arrival = arrival_,
                 .deadline = taken_->time_left.value_or(async::duration{})};
        return;
    }
    const route_options& options = matched->options;
    terms = {.kind = {.owner = matched->number},
             .level = options.priority ? options.priority(*this) : priority::normal,
             .bytes = head.size() + content.bytes_in_memory(),
             .bytes_on_disk = content.view().size() - content.bytes_in_memory(),
             .arrival = arrival_,
             .deadline = options.deadline};
    if (const std::string key = options.affinity ? options.affinity(*this) : ""; !key.empty()) {
        terms.affinity = std::hash<std::string>{}(key);
    }
}

response exchange::call_plain() noexcept {
    const async::detail::log_tag_scope tagged{log_tag};
    try {
        return matched->handler.plain(*this);
    } catch (...) {
        return answer_for_exception();
    }
}

task<response> exchange::call_coroutine() {
    try {
        co_return co_await matched->handler.coroutine(*this);
    } catch (...) {
        co_return answer_for_exception();
    }
}

task<> exchange::answer_from_coroutine(exchange_hold) {
    response given = co_await call_coroutine();
    if (!at_home()) {
        co_await owner_->context().schedule();
    }
    deadline_.cancel();
    answer(std::move(given));
}

}  // namespace sluice::detail
