#include "dispatch/exchange.hpp"

namespace sluice::detail {

void exchange::answer_at(async::time_point now, response&& given) {
    if (std::exchange(answered_, true)) {
        return;
    }
    if (chain_) {
        terms.arrival.reset();  // What the middleware awaits from here on is not the handler's work.
        terms.deadline.reset();
        chain_->deliver(std::move(given));
    } else {
        conclude(now, std::move(given));
    }
}

response exchange::answer_for_exception() const noexcept {
    const async::detail::log_tag_scope tagged{log_tag};
    return owner_->served().errors.for_exception(*this);
}

void exchange::conclude(async::time_point now, response&& given) {
    answered_ = concluded_ = true;
    concluded_at_ = now;
    owner_->served().errors.settle_page(given, *this);
    owner_->meter_.record(matched, method_name, given.code(), now - arrival_);
    if (client_) {
        given.is_streamed() ? begin_stream(std::move(given)) : client_->send(std::move(given));
    }
}

void exchange::begin_stream(response&& given) {
    if (given.code() == status::switching_protocols) {
        begin_tunnel(std::move(given));
        return;
    }
    if (const status code = given.code();
        code == status::no_content || code == status::reset_content || code == status::not_modified) {
        client_->send(std::move(given.set_body({})));
        return;
    }
    exchange_hold held = keep();
    if (method_name == "HEAD") {
        client_->send(std::move(given));
        client_->end_stream(true);
        return;
    }
    outlive_call();
    pump_ = std::make_unique<body_pump>(owner_->context(), client_, response_access::source(given));
    // Each piece is a job of its own, which no deadline of the whole may refuse.
    terms = {.kind = {.owner = matched ? matched->number : 0},
             .level = terms.level,
             .affinity = terms.affinity,
             .deadline = async::duration{}};
    client_->send(std::move(given));
    host(send_stream(std::move(held)), undeliverable_);
}

task<> exchange::send_stream(exchange_hold) {
    bool complete = true;
    try {
        if (!server_stopping_ || !pump_->is_endless()) {
            co_await pump_->run();
        }
    } catch (const cancelled&) {
        complete = server_stopping_ && pump_->is_endless();
    } catch (...) {
        complete = false;
        owner_->served().errors.log_exception("the stream", *this);
    }
    if (!at_home()) {
        co_await owner_->context().schedule();
    }
    pump_.reset();
    if (client_) {
        client_->end_stream(complete);
    }
}

void exchange::on_room() noexcept {
    if (pump_) {
        pump_->on_room();
    }
}

void exchange::on_server_stop() noexcept {
    server_stopping_ = true;
    if (tunnel_) {
        note_stop(stop_reason::shutdown);
        tunnel_->on_server_stop();
    } else if (pump_ && pump_->is_endless()) {
        note_stop(stop_reason::shutdown);
        stop.request_stop();
        undeliverable_.request_stop();
    }
}

}  // namespace sluice::detail
