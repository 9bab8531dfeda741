#pragma once

#include <sluice/server/http/response.hpp>

namespace sluice::detail {

/// Takes a handler's response as it is, in place of the middleware and a protocol.
class answer_receiver {
public:
    /// Called once. The handler may still be running, if it was stopped.
    virtual void receive(response&& answer) = 0;

protected:
    ~answer_receiver() = default;
};

}  // namespace sluice::detail
