#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/job_context.hpp>

#include "dispatch/heavy_call.hpp"
#include "dispatch/responder.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {

/// One request on its way from a protocol to a handler, and its answer on the way back. It belongs to
/// its I/O thread, and lives until the protocol has let go and the handler has ended.
class exchange final : public request_data, public job_context {
public:
    explicit exchange(dispatcher& owner) noexcept;

    /// Routes a request whose head is filled in. `body_length` is empty if it is not known yet.
    void begin(responder& client, std::optional<std::uint64_t> body_length);
    void add_body(std::string_view piece);
    void end_body();

    /// Answers a request that the protocol cannot go on reading, begun or not.
    void fail(responder& client, const problem& why);

    /// The client will send no more, and has probably left. That cancels work on executors, but nothing else.
    void hang_up();

    void clear() noexcept;

private:
    friend exchange_release;
    friend exchange_let_go;
    friend heavy_call;

    [[nodiscard]] exchange_hold keep() noexcept;
    void release() noexcept;

    [[gnu::cold, gnu::noinline]] void answer_unrouted();
    [[gnu::noinline]] bool enter_flight();
    [[nodiscard]] std::uint64_t body_limit() const noexcept;
    [[gnu::cold, gnu::noinline]] void refuse_large_body();

    void invoke();
    [[gnu::noinline]] void invoke_for_later();
    void set_terms();
    [[nodiscard]] async::detail::inheritance inheritance() noexcept { return {stop.get_token(), this}; }
    [[nodiscard]] response call_plain() noexcept;
    task<response> call_coroutine();
    task<> answer_from_coroutine(exchange_hold);

    void resume(std::coroutine_handle<> task) override;
    void on_step_overrun() override { give_up_for_step(stop_reason::deadline); }
    void on_step_abandoned() override { give_up_for_step(stop_reason::client_gone); }
    /// From the thread that awaits the step.
    void give_up_for_step(sluice::stop_reason why);
    [[nodiscard]] bool at_home() const noexcept;
    void check_blocking(async::duration held) const;

    /// Answers at once, and asks the handler to stop.
    [[gnu::cold, gnu::noinline]] void give_up(sluice::stop_reason why);
    void note_stop(sluice::stop_reason why) noexcept;
    void conclude(response&& answer);
    void conclude_at(async::time_point now, response&& answer);

    dispatcher* owner_;
    responder* client_ = nullptr;
    int holds_ = 1;
    bool concluded_ = false;
    bool in_flight_ = false;
    async::time_point arrival_;
    async::time_point answered_at_;
    std::stop_source abandon_{std::nostopstate};
    async::timer deadline_;  // Of a light coroutine. An executor keeps that of a heavy handler.
    heavy_call heavy_;
};

}  // namespace sluice::detail
