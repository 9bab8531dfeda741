#pragma once

#include <coroutine>
#include <optional>

#include <sluice/executor/detail/request_context.hpp>
#include <sluice/server/middleware.hpp>

#include "dispatch/dispatcher.hpp"
#include "routing/route.hpp"

namespace sluice::detail {

/// The part of an exchange that runs the middleware: in to the endpoint, and out again with its response.
class middleware_chain {
public:
    middleware_chain(exchange& owner, const layer_list& layers) noexcept;

    /// Ends in `exchange::send`.
    [[gnu::noinline]] void start();
    /// The response of the layer at that depth. After the last layer comes the endpoint.
    task<response> call(std::size_t depth);
    /// Takes the endpoint's response. A refusal may come before the request has reached the endpoint.
    void deliver(response&& answer);

private:
    class endpoint_wait;

    task<> run(exchange_ref);
    void on_layer_timeout();

    exchange* exchange_;
    const layer_list* layers_;
    request_scope scope_;
    std::size_t calls_ = 0;
    std::optional<response> delivered_;
    std::coroutine_handle<> waiting_;
};

}  // namespace sluice::detail
