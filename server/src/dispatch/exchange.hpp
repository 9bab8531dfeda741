#pragma once

#include <memory>
#include <optional>

#include <sluice/async/task.hpp>

#include "dispatch/answer_memory.hpp"
#include "dispatch/answer_receiver.hpp"
#include "dispatch/body_reader.hpp"
#include "dispatch/departure_watch.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/endpoint_call.hpp"
#include "dispatch/middleware_chain.hpp"
#include "dispatch/response_encoder.hpp"
#include "dispatch/response_sender.hpp"
#include "dispatch/stop_rules.hpp"
#include "http/request_data.hpp"
#include "plumbing/ref_counted.hpp"

namespace sluice::detail {

/// A request only moves forward through these, and may skip some. docs/architecture.md has a diagram.
enum class request_phase : std::uint8_t {
    reading_head,
    middleware,    ///< On its way in to the endpoint.
    reading_body,  ///< The whole body is needed before the endpoint can run.
    running,
    answered,  ///< The response is on its way out through the middleware.
    sending,   ///< A streamed response, or a tunnel.
    done,  ///< The protocol has the whole response. A handler that was asked to stop may still be running.
};

/// One request and its response, whatever the protocol. The exchange keeps the phase and applies the stop
/// rules; its parts read the body, call the endpoint and send the response. It belongs to its I/O thread, and
/// lives until the protocol has detached and all its tasks and jobs have ended.
class exchange final : public ref_counted<exchange>, public memory_account, private request_host {
public:
    explicit exchange(dispatcher& owner) noexcept;

    [[nodiscard]] static exchange& of(const request_context& context) noexcept {
        return static_cast<exchange&>(*context.owner);
    }

    /// What an unfinished request holds, with its coroutines and its smallest buffers.
    [[nodiscard]] static constexpr std::size_t usual_bytes() noexcept { return sizeof(exchange) + 4096; }

    // For the protocol, which fills in `request` first.

    /// Routes the request. `body_length` is empty if it is not known yet.
    void begin(response_encoder& encoder, std::optional<std::uint64_t> body_length);
    /// Used instead of `begin` for a job that came as bytes: it has been routed, and has passed its
    /// middleware.
    void begin_routed(response_encoder& encoder, const route& chosen, std::uint64_t body_length);
    /// Used instead of `begin` for a run that several requests wait for. It borrows the request of `lender`.
    void begin_shared(answer_receiver& receiver, exchange& lender, const job_options& options);
    /// For a request that takes over a shared run's stream. It keeps that run alive, and stops it with
    /// itself.
    void adopt(exchange& run) noexcept;
    /// Answers a request that the protocol cannot go on reading, whether it has begun or not.
    void fail(response_encoder& encoder, const problem& why);
    /// The client will send no more, and has probably left. That cancels only the work on executors at once.
    void on_half_close();
    /// The server is about to close the connection. A request without a response gets 503.
    void on_grace_end();
    /// If a handler is still running, it keeps a share of `token` until that has ended.
    void share_while_busy(const std::shared_ptr<const void>& token) noexcept;

    // The transitions, for the parts.

    void enter_endpoint();
    void run_endpoint();
    void on_body_read_early();
    /// Takes the endpoint's response, or one that replaces it. Only the first counts.
    void respond(response&& answer) { respond(loop().refresh_now(), std::move(answer)); }
    void respond(async::time_point now, response&& answer);
    /// Takes the response that has passed the middleware.
    void send(async::time_point now, response&& answer);
    void finish(const stream_summary& streamed = {});
    /// Applies the event's `stop_rule`. `answer` replaces the rule's.
    [[gnu::cold, gnu::noinline]] void stop(stop_event event, std::optional<response> answer = {});
    /// Answers a request that is at fault, or cuts off a response that has begun.
    [[gnu::cold, gnu::noinline]] void refuse(response&& why);

    // Services for the parts.

    /// Copies what the request views in the protocol's buffers, so that it can outlive the present call.
    void retain();
    /// Starts a task on the I/O thread. It is cancelled when `cancel_with` is stopped.
    void start_task(task<> work, request_scope& scope, stop_scope cancel_with);
    /// Whether the request must go through the thread's `light_admission` now. It does so at most once.
    [[nodiscard]] bool must_wait_before(light_admission::stage next) noexcept {
        light_admission& thread = owner_->admission();
        return thread.is_costly(*matched_, next) && !std::exchange(has_met_admission_, true) &&
               !thread.is_open();
    }
    /// For time that the request has taken of the I/O thread outside a task.
    void count_loop_time(async::duration took) noexcept {
        loop_time_ += is_on_loop_ ? async::duration{} : took;
    }
    /// Until the middleware has run, that is who the request seems to be from so far.
    [[nodiscard]] caller caller_of_request() noexcept;
    [[nodiscard]] std::uint64_t client_id() override;
    /// For the exception that is being handled. Safe from any thread.
    [[nodiscard]] response answer_for_exception() const noexcept;

    // For the dispatcher.

    /// The protocol is done with the exchange. Any work that is still going on is stopped.
    void detach() noexcept;
    void on_last_reference() noexcept;
    void clear() noexcept;

    [[nodiscard]] request_phase phase() const noexcept { return phase_; }
    [[nodiscard]] bool is_answered() const noexcept { return phase_ >= request_phase::answered; }
    /// From the arrival of its head, so with its upload.
    [[nodiscard]] async::duration age_at(async::time_point now) const noexcept {
        return now - request.context.times.time_of(moment::began).value_or(now);
    }
    [[nodiscard]] bool is_shared_run() const noexcept { return receiver_ != nullptr; }
    /// From the phase `sending` on.
    [[nodiscard]] status sent_status() const noexcept { return sent_status_; }
    [[nodiscard]] bool has_failed() const noexcept { return is_failure(sent_status_) || is_cut_off; }
    [[nodiscard]] dispatcher& owner() const noexcept { return *owner_; }
    [[nodiscard]] async::io_context& loop() const noexcept { return owner_->context(); }
    /// Null if no route has the request's method and path.
    [[nodiscard]] const route* matched() const noexcept { return matched_; }
    /// Null once the protocol has detached.
    [[nodiscard]] response_encoder* encoder() const noexcept { return encoder_; }

    request_data request;
    /// When the last of the request came, as far as it has been read. The deadline counts from it.
    async::time_point arrival;
    /// Set by the protocol if the client has closed in the middle of the request.
    bool is_cut_off = false;
    body_reader body{*this};
    endpoint_call endpoint;
    answer_memory answer_room{*this};
    response_sender sender{*this};
    /// For the tasks in which sluice itself waits for a turn, such as at the disk.
    request_scope own_waits{request.context, step_deadline::none};

private:
    void mark_arrival() noexcept;
    [[gnu::cold, gnu::noinline]] void hand_to_receiver(response&& answer);
    void advance_to(request_phase next) noexcept;
    [[gnu::noinline]] void start_middleware(const layer_list& layers);
    /// The part of `retain` that allocates nothing once it is warm.
    void keep_request();
    void learn_loop_time() noexcept;
    template <class Action>
    void run_on_loop(Action action);

    [[nodiscard]] std::uint64_t first_payer() const noexcept override {
        return client_id_of(request.peer->address);
    }
    void evict_for_memory() override { sender.evict(); }

    [[nodiscard]] const request_data& hosted() const noexcept override { return request; }
    [[nodiscard]] const service& served() const noexcept override { return owner_->served(); }
    void resume(std::coroutine_handle<> task) override;
    void on_step_overrun() override { stop(stop_event::deadline); }
    void on_step_abandoned() override { stop(stop_event::job_abandoned); }
    void on_step_done(async::duration waited) override;
    void on_later_step(executor& target, bool is_unjudged, bool is_of_stream) override;
    void spawn(task<> work, request_scope& scope) override;

    dispatcher* owner_;
    response_encoder* encoder_ = nullptr;
    answer_receiver* receiver_ = nullptr;
    exchange_ref partner_;  // A shared run's lender, or the run that this has adopted.
    const route* matched_ = nullptr;
    request_phase phase_ = request_phase::reading_head;
    status sent_status_ = status::ok;
    bool has_passed_middleware_ = false;
    bool is_kept_ = false;
    bool is_retained_ = false;
    bool has_met_admission_ = false;
    bool is_on_loop_ = false;  // Inside `run_on_loop`.
    async::time_point on_loop_since_;
    async::duration loop_time_{};
    std::optional<middleware_chain> middleware_;
    std::shared_ptr<const void> busy_token_;
    std::unique_ptr<departure_watch> departure_;
    unanswered_requests::entry listed_;
};

}  // namespace sluice::detail
