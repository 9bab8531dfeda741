#pragma once

#include <memory>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/request_context.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/heavy_job.hpp"
#include "dispatch/in_flight_place.hpp"
#include "dispatch/light_call.hpp"

namespace sluice::detail {

/// A run of a cached route's handler, as a request that waits for it sees it.
class awaited_run {
public:
    /// Nothing while it waits for a worker.
    [[nodiscard]] virtual std::optional<async::time_point> start_time() noexcept = 0;

protected:
    ~awaited_run() = default;
};

/// The part of an exchange that admits a request to its route, and starts the handler as a `light_call` or a
/// `heavy_job`. On a background route, it starts the submission instead, and on a cached one, it asks the
/// cache. Each way ends in `exchange::respond`.
class endpoint_call {
public:
    endpoint_call(exchange& owner, dispatcher& thread) noexcept;

    /// Comes before the body is read. False if it has answered the request: there is no route, or no room.
    /// Also false while it waits for a place.
    [[nodiscard]] bool admit();
    void start();
    /// Cancels the handler's job. False unless one is waiting or running.
    [[gnu::noinline]] bool withdraw(withdrawal why) noexcept;
    [[nodiscard]] bool has_begun() const noexcept { return job_ && job_->has_begun(); }
    /// Whether the request is not idempotent, and its handler has begun.
    [[nodiscard]] bool may_have_acted() const noexcept;
    void leave_flight() noexcept { place_.leave(); }
    /// For every request, unlike `clear`.
    void forget_job() noexcept { makes_job_ = false; }
    void clear() noexcept {
        has_context_ = false;
        preset_.reset();
        if (job_) {
            job_->clear();
        }
    }

    /// Gives the request's context the route's priority, affinity and deadline. Throws what their functions
    /// throw.
    void prepare_context();
    /// Lets the request outlive the present call. False if `prepare_context` has thrown, which is then
    /// answered.
    [[nodiscard]] bool retain_with_context();
    /// For a job that came as bytes, or a shared run, whose options were computed for other requests.
    void preset_job_options(const job_options& options) { preset_ = std::make_unique<job_options>(options); }
    /// Whether the executor did not run the handler because it could not finish in time.
    [[nodiscard]] bool has_expired() const noexcept { return job_ && job_->has_expired(); }
    [[nodiscard]] job_run heavy_run() const noexcept { return job_ ? job_->last_run() : job_run{}; }
    [[nodiscard]] bool has_lost_worker() const noexcept { return job_ && job_->has_lost_worker(); }
    /// Null unless the request came as a job, from Redis or from the store, or is a shared run.
    [[nodiscard]] const job_options* preset() const noexcept { return preset_.get(); }
    [[nodiscard]] bool asks_cache() const noexcept;
    [[nodiscard]] bool makes_job() const noexcept { return makes_job_; }

    // These call the handler on the present thread, and turn an exception into a response.
    [[nodiscard]] response call_plain() noexcept;
    task<response> call_coroutine();

    /// Set while the request waits for a shared run, which it leaves when its handler is stopped.
    awaited_run* waits_for = nullptr;

private:
    [[gnu::noinline]] bool check_queue();
    [[gnu::noinline]] void start_heavy();

    exchange* exchange_;
    in_flight_place place_;
    bool has_context_ = false;
    bool makes_job_ = false;  // The request is stored, and its handler runs later.
    light_call light_;
    // Apart, as most exchanges need neither, and each WebSocket keeps its exchange.
    std::unique_ptr<heavy_job> job_;
    std::unique_ptr<job_options> preset_;
};

}  // namespace sluice::detail
