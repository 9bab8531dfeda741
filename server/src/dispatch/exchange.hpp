#pragma once

#include <memory>
#include <optional>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/job_context.hpp>

#include "dispatch/body_feed.hpp"
#include "dispatch/body_pump.hpp"
#include "dispatch/heavy_call.hpp"
#include "dispatch/middleware_chain.hpp"
#include "dispatch/response_encoder.hpp"
#include "dispatch/tunnel.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {

/// One request on its way from a protocol through the middleware to its endpoint, and its answer on the way
/// back. It belongs to its I/O thread, and lives until the protocol has let go and the handler has ended.
class exchange final : public request_data, public job_context {
public:
    explicit exchange(dispatcher& owner) noexcept;

    /// Routes a request whose head is filled in. `body_length` is empty if it is not known yet.
    void begin(response_encoder& client, std::optional<std::uint64_t> body_length);
    /// In its place, in a worker process: the front process has routed the request, and run its middleware.
    void begin_routed(response_encoder& client, const route& chosen, std::uint64_t body_length,
                      const taken_job& job);
    void add_body(std::string_view piece);
    void end_body();
    /// Answers a request that the protocol cannot go on reading, begun or not.
    void fail(response_encoder& client, const problem& why);
    /// The same for a begun one, whose body has been dropped for lack of room.
    [[gnu::cold, gnu::noinline]] void refuse_unread();
    /// The client will send no more, and has probably left. That cancels work on executors, but nothing else.
    void hang_up();
    void on_room() noexcept;
    /// Ends a stream that has no end of its own.
    void on_server_stop() noexcept;
    /// If work on it is still going on, it keeps a share of `token` until that has ended.
    void share_while_busy(const std::shared_ptr<const void>& token) noexcept;
    void clear() noexcept;

    /// For the protocol, once it has sent a 101: see `tunnel::advance`.
    void advance_tunnel(std::string_view& input, bool input_ended) { tunnel_->advance(input, input_ended); }
    /// For the tunnel: starts a task of the application's, which `stop` cancels. What it throws is logged.
    void host_for_tunnel(task<> work);

private:
    friend exchange_release;
    friend exchange_let_go;
    friend heavy_call;
    friend middleware_chain;

    // The way in: exchange.cpp.
    [[gnu::noinline]] void enter_chain(const layer_list& layers);
    task<> answer_from_chain(exchange_hold);
    void enter_endpoint();
    [[gnu::cold, gnu::noinline]] void answer_unrouted();
    [[gnu::noinline]] bool enter_flight();
    [[gnu::noinline]] void ask_for_body();
    [[nodiscard]] std::uint64_t body_limit() const noexcept;
    [[gnu::cold, gnu::noinline]] void refuse_large_body();
    template <class Action>
    void store_body(Action action);
    void invoke();
    [[gnu::noinline]] void invoke_for_later();
    void set_terms();
    [[nodiscard]] response call_plain() noexcept;
    task<response> call_coroutine();
    task<> answer_from_coroutine(exchange_hold);

    // The way out: exchange_answer.cpp.
    /// The endpoint's answer. Only the first counts.
    void answer(response&& given) { answer_at(owner_->context().refresh_now(), std::move(given)); }
    void answer_at(async::time_point now, response&& given);
    [[nodiscard]] response answer_for_exception() const noexcept;
    /// Hands the final answer to the protocol.
    void conclude(async::time_point now, response&& given);
    [[gnu::noinline]] void begin_stream(response&& given);
    task<> send_stream(exchange_hold);

    // After a 101: exchange_tunnel.cpp.
    [[gnu::cold, gnu::noinline]] void begin_tunnel(response&& given);
    task<> watch_over(task<> work, exchange_hold);

    // Lasting and stopping: exchange_life.cpp.
    [[nodiscard]] exchange_hold keep() noexcept;
    void release() noexcept;
    void outlive_call();
    /// Starts a task of this exchange's on the I/O thread, which a request on `cancel` stops.
    void host(task<> work, std::stop_source& cancel);
    void resume(std::coroutine_handle<> task) override;
    template <class Action>
    void run_stretch(Action action);
    void check_blocking(async::duration held) const;
    [[nodiscard]] bool at_home() const noexcept;
    void on_step_overrun() override;
    void on_step_abandoned() override { give_up_for_step(stop_reason::client_gone); }
    /// From the thread that awaits the step.
    void give_up_for_step(sluice::stop_reason why);
    /// Answers at once, and asks the handler to stop.
    [[gnu::cold, gnu::noinline]] void give_up(sluice::stop_reason why);
    /// The same for a request that is at fault. An answer that has begun is cut off.
    [[gnu::cold, gnu::noinline]] void refuse(response&& why);
    void note_stop(sluice::stop_reason why) noexcept;

    dispatcher* owner_;
    response_encoder* client_ = nullptr;
    const taken_job* taken_ = nullptr;
    int holds_ = 1;
    bool answered_ = false;
    bool concluded_ = false;
    bool in_flight_ = false;
    bool server_stopping_ = false;
    std::optional<std::uint64_t> body_length_;
    std::uint64_t body_seen_ = 0;
    async::time_point arrival_;
    async::time_point concluded_at_;
    std::stop_source abandon_{std::nostopstate};
    std::stop_source undeliverable_{std::nostopstate};  // Stops the middleware and the stream.
    async::timer deadline_;  // Of a light coroutine. An executor keeps that of a heavy handler.
    heavy_call heavy_;
    std::unique_ptr<middleware_chain> chain_;
    std::unique_ptr<body_pump> pump_;
    std::shared_ptr<const void> busy_token_;
    std::shared_ptr<tunnel> tunnel_;
};

}  // namespace sluice::detail
