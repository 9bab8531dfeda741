#pragma once

#include <coroutine>
#include <optional>

#include <sluice/server/middleware.hpp>

#include "routing/route.hpp"

namespace sluice::detail {

class exchange;

/// One request's way through its middleware, in to the exchange's endpoint and out again.
class middleware_chain {
public:
    middleware_chain(exchange& served, const layer_list& layers) noexcept
        : served_{&served}, layers_{&layers} {}

    /// The answer of the layer at that depth, which is the endpoint after the last.
    task<response> call(std::size_t depth);

    /// Takes the endpoint's answer, which may come before the request has reached it.
    void deliver(response&& answer);

private:
    class endpoint_wait;

    void stop_endpoint();

    exchange* served_;
    const layer_list* layers_;
    std::size_t calls_ = 0;
    std::optional<response> delivered_;
    std::coroutine_handle<> waiting_;
};

}  // namespace sluice::detail
