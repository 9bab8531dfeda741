#pragma once

#include <memory>
#include <string>

#include <sluice/server/http/response.hpp>

#include "http/file_reader.hpp"
#include "transport/close_cause.hpp"

namespace sluice::detail {

/// What an exchange needs from the protocol that carries it. A call may come from inside a call to the
/// exchange, or later. The protocol may release the exchange during `want_body`, `send`, `end_stream` or
/// `wake_tunnel`.
class response_encoder {
public:
    /// Asks for the request's body, which is not read before, or for more of it after a pause.
    virtual void want_body() = 0;
    /// A little more may still come.
    virtual void pause_body() = 0;

    /// Called once, perhaps before the body has been read. If the answer is streamed, this sends its head,
    /// and the calls below follow. A 101 comes only for a request that the protocol has marked `may_upgrade`.
    virtual void send(response&& answer) = 0;

    /// `piece` is not empty.
    virtual void send_piece(std::string&& piece) = 0;
    [[nodiscard]] virtual bool sends_files() const noexcept { return false; }
    /// In place of `send_piece`, if the protocol `sends_files`.
    virtual void send_file(const file_span&) {}
    /// If not, the protocol calls `response_sender::on_room` when there may be.
    [[nodiscard]] virtual bool has_room() const noexcept = 0;
    /// Between two pieces: writes something that the client will ignore, if the protocol has such a thing.
    virtual void probe_client() {}
    /// Unless it is `complete`, the client must be able to tell.
    virtual void end_stream(bool complete) = 0;

    /// Ends the request so that its memory is given back soon, whatever the client does.
    virtual void evict() {}

    /// After a 101: asks the protocol to call `tunnel::advance`.
    virtual void wake_tunnel() {}
    /// For a tunnel: see `channel::log_close`.
    virtual void log_close(close_cause, std::string_view /*reason*/) {}

protected:
    ~response_encoder() = default;
};

}  // namespace sluice::detail
