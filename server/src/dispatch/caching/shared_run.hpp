#pragma once

#include <memory>
#include <mutex>

#include <boost/intrusive/list.hpp>

#include <sluice/async/detail/wakeup.hpp>

#include "dispatch/caching/cached_route.hpp"
#include "dispatch/exchange.hpp"

namespace sluice::detail {

/// What one request asks of a run.
struct run_options {
    /// For its priority and its client.
    job_options options;
    /// The route's or the executor's. Zero is none.
    async::duration timeout;
    async::time_point deadline;
};

/// One call of a cached route's handler, for all the requests that wait for it. It has an exchange of its
/// own, which borrows the request that started it, so any of them can leave. It works on that request's
/// thread.
class shared_run final : public std::enable_shared_from_this<shared_run>,
                         public awaited_run,
                         private answer_receiver {
public:
    /// A request that waits, on any I/O thread. Once it has joined, it must `leave`.
    struct waiter : boost::intrusive::list_base_hook<> {
        explicit waiter(const run_options& asked) noexcept : wanted_options{asked} {}

        const run_options wanted_options;
        async::detail::wakeup woken;
        // The rest is valid once it has left.
        bool has_ended = false;
        /// Null if the answer is personal.
        std::shared_ptr<const shared_answer> answer;
        bool is_kept = false;
        /// A personal answer, for the request that has started the run.
        std::optional<response> own_answer;
        std::optional<async::time_point> started;
    };

    /// Without a `place`, nothing is kept.
    shared_run(cached_route& cache, std::shared_ptr<answer_store::entry> place, exchange& starter) noexcept;

    /// One of these two comes first, before any other thread can know of the run.
    void begin_for(waiter& first, bool replaces_old);
    void begin_as_renewal(const run_options& wanted_options, const shared_answer& old);
    /// Then this, without the store's lock.
    void start();

    /// False if the run is over, or seems to be stuck.
    [[nodiscard]] bool try_join(waiter& newcomer, async::time_point now);
    /// The last one to leave stops the run, for that reason.
    void leave(waiter& leaving, stop_event why);
    /// For a request that takes an old answer instead. The run goes on, so that there will be a new one.
    void leave_with(waiter& leaving, const shared_answer& old);

    [[nodiscard]] std::optional<async::time_point> start_time() noexcept override;

private:
    task<> run(std::shared_ptr<shared_run>, exchange_ref starter);
    void submit(exchange& starter);
    [[nodiscard]] bool should_try_again(response& failure);
    task<std::shared_ptr<const shared_answer>> make_shareable(response made);
    void finish(exchange& starter, const std::shared_ptr<const shared_answer>& made);
    void receive(response&& answer) override;

    void unlink(waiter& leaving) noexcept;
    void want_for_cache(const run_options& wanted_options, const shared_answer& old) noexcept;
    void review_soon();
    /// Follows the waiters: stops the run, or raises its priority and its deadline.
    void review();

    cached_route* cache_;
    const std::shared_ptr<answer_store::entry> place_;
    async::io_context* loop_;

    // For the run's thread.
    exchange* starter_;
    run_options submitted_{};
    int retries_ = 0;
    bool is_restarting_ = false;
    std::optional<response> answer_;
    async::detail::wakeup answered_;
    std::optional<async::timer> orphan_timer_;

    async::detail::checked_mutex mutex_;  // Guards the rest, and changes of `exchange_`.
    exchange_handle exchange_;
    boost::intrusive::list<waiter> waiters_;
    waiter* first_ = nullptr;  // The starter, while it waits.
    /// The best priority and the latest deadline so far.
    run_options wanted_{};
    /// It goes on without waiters until then.
    async::time_point wanted_for_cache_until_;
    async::time_point submitted_at_;
    std::optional<stop_event> stopped_for_;
    bool is_review_due_ = false;
    bool is_over_ = false;
};

}  // namespace sluice::detail
