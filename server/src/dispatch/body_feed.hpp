#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/task.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/response_encoder.hpp"

namespace sluice::detail {

/// Passes a request's body from its protocol to a handler that streams it, holding little at a time.
class body_feed {
public:
    /// `client` is the exchange's own pointer, which becomes null when the protocol lets go.
    body_feed(const dispatcher& home, response_encoder* const& client) noexcept
        : home_{&home}, client_{&client} {}

    /// False if there is no room for it.
    [[nodiscard]] bool push(std::string_view piece);
    void end() noexcept;

    task<std::optional<std::string_view>> next();

private:
    const dispatcher* home_;
    response_encoder* const* client_;
    std::string arrived_;
    std::string lent_;
    share_of_total held_;
    bool wanted_ = false;
    bool ended_ = false;
    async::detail::wakeup change_;
};

}  // namespace sluice::detail
