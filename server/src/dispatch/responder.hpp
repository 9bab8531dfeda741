#pragma once

#include <sluice/server/response.hpp>

namespace sluice::detail {

/// What an exchange needs from the protocol that carries it. Either call may come from inside a call
/// to the exchange, or later, and the protocol may release the exchange during it.
class responder {
public:
    /// Asks for the request's body, which is not read before.
    virtual void want_body() = 0;
    /// Called once, perhaps before the body has been read.
    virtual void send(response&& answer) = 0;

protected:
    ~responder() = default;
};

}  // namespace sluice::detail
