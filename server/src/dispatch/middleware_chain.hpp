#pragma once

#include <coroutine>
#include <optional>

#include <sluice/executor/detail/request_context.hpp>
#include <sluice/server/middleware.hpp>

#include "dispatch/dispatcher.hpp"
#include "http/routing/route.hpp"

namespace sluice::detail {

/// The part of an exchange that runs the middleware: in to the endpoint, and out again with its response.
/// It needs coroutines only if one of its layers can wait.
class middleware_chain {
public:
    middleware_chain(exchange& owner, const layer_list& layers) noexcept;

    [[nodiscard]] bool can_wait() const noexcept { return can_wait_; }
    /// One of these two comes first, as `can_wait` says. Each ends in `exchange::send`.
    void start_task();
    void start_plain();
    /// The response of the layer at that depth. After the last layer comes the endpoint.
    task<response> call(std::size_t first);
    /// Takes the endpoint's response. A refusal may come before the request has reached the endpoint.
    void deliver(response&& answer);
    /// See `next::body`.
    task<std::string_view> read_body(std::uint64_t max_bytes);
    void on_body_read();

private:
    class endpoint_wait;
    class body_wait;

    task<> run(exchange_ref);
    void on_layer_timeout();
    /// Takes the request in through the plain layers from `depth` on, and leaves `depth` at the first layer
    /// that it has not passed. Gives that layer's response, if it has refused the request.
    [[nodiscard]] std::optional<response> pass_in(std::size_t& depth) const noexcept;
    /// Takes the response out through the plain layers below `depth`, as far as `outermost`.
    void pass_out(std::size_t depth, std::size_t outermost, response& answer) const noexcept;
    void finish_plain(response&& answer);

    exchange* exchange_;
    const layer_list* layers_;
    request_scope scope_;
    bool can_wait_;
    /// The layers that the request has entered. The endpoint counts as one if the chain can wait.
    std::size_t entered_ = 0;
    std::optional<response> delivered_;
    std::coroutine_handle<> waiting_;
};

}  // namespace sluice::detail
