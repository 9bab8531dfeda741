#include "http1/session.hpp"

#include "http1/conversation.hpp"

namespace sluice::detail {

http1_shared::http1_shared(dispatcher& target) : dispatch{&target} {}

http1_shared::~http1_shared() = default;

http1_session::http1_session(channel& wire, http1_shared& shared) noexcept : wire_{&wire}, shared_{&shared} {}

http1_session::~http1_session() = default;

[[gnu::flatten]] void http1_session::on_input(std::string_view bytes) {
    // Empty lines before a request are allowed, but do not keep an idle connection open.
    if (conversation_ || bytes.find_first_not_of("\r\n") != std::string_view::npos) {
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
    if (conversation_) {
        conversation_->on_timeout();
    } else {
        wire_->close();
    }
}

void http1_session::on_server_stop() {
    busy().on_server_stop();
}

conversation& http1_session::busy() {
    if (!conversation_) {
        conversation_ = shared_->conversations.take(*shared_->dispatch);
        conversation_->attach(*this);
    }
    return *conversation_;
}

void http1_session::rest() noexcept {
    shared_->conversations.give(std::move(conversation_));
}

}  // namespace sluice::detail
