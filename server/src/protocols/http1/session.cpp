#include "protocols/http1/session.hpp"

#include "protocols/http1/codec.hpp"

namespace sluice::detail {

http1_shared::http1_shared(dispatcher& target) : dispatch{&target} {}

http1_shared::~http1_shared() = default;

http1_session::http1_session(channel& wire, http1_shared& shared) noexcept
    : wire_{&wire}, state_{&shared.before_first_request} {}

http1_session::~http1_session() {
    if (state_->is_codec) {
        delete &busy();
    }
}

[[gnu::flatten]] void http1_session::on_input(std::string_view bytes) {
    // Empty lines before a request are allowed, but do not keep an idle connection open.
    if (state_->is_codec || bytes.find_first_not_of("\r\n") != std::string_view::npos) {
        busy().on_input(bytes);
    }
}

void http1_session::on_input_end() {
    busy().on_input_end();
}

void http1_session::on_drained() {
    busy().on_drained();
}

void http1_session::on_timeout() {
    if (state_->is_codec) {
        busy().on_timeout();
    } else {
        wire_->log_close(close_cause::idle, idle_close_reason);
        wire_->close();
    }
}

void http1_session::on_server_stop() {
    busy().on_server_stop();
}

void http1_session::on_grace_end() {
    if (state_->is_codec) {
        busy().on_grace_end();
    }
}

http1_codec& http1_session::busy() {
    if (!state_->is_codec) {
        http1_codec& borrowed = *state_->shared->codecs.take(*state_->shared->dispatch).release();
        static_cast<http1_state&>(borrowed) = {state_->shared, true, state_->is_new};
        state_ = &borrowed;
        borrowed.attach(*this);
    }
    return static_cast<http1_codec&>(*state_);
}

void http1_session::release_codec() noexcept {
    std::unique_ptr<http1_codec> borrowed{&busy()};
    http1_shared& shared = *state_->shared;
    state_ = state_->is_new ? &shared.before_first_request : &shared.between_requests;
    shared.codecs.give(std::move(borrowed));
}

}  // namespace sluice::detail
