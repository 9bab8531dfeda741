#include <algorithm>
#include <deque>
#include <mutex>

#include <sluice/async/detail/operation.hpp>
#include <sluice/async/detail/resume_on.hpp>
#include <sluice/async/detail/thread_role.hpp>
#include <sluice/executor/detail/request_context.hpp>
#include <sluice/executor/detail/slot_pool.hpp>
#include <sluice/executor/detail/step_refused.hpp>

#include "executor_state.hpp"

namespace sluice::detail {

/// A backend that calls a ticket as soon as a slot is free, on whichever thread finds that out.
class slot_pool::slot_backend final : public backend {
public:
    explicit slot_backend(const job_queue& queue) noexcept : queue_{&queue} {}

    void submit(ticket work) override {
        const std::scoped_lock lock{mutex_};
        tickets_[priority_count - 1 - index_of(work.level())].push_back(std::move(work));
        has_tickets_ = true;
        fill_slots();
    }
    [[nodiscard]] std::size_t concurrency() const noexcept override {
        const std::size_t all = slots_;
        return all - std::min<std::size_t>(unqueued, std::max<std::size_t>(all, 1) - 1);
    }
    [[nodiscard]] bool has_priorities() const noexcept override { return true; }

    void resize(std::size_t slots) noexcept {
        slots_ = slots;
        on_free_slot();
    }
    void on_free_slot() noexcept {
        const std::scoped_lock lock{mutex_};
        fill_slots();
    }
    void free_unqueued() noexcept {
        --unqueued;
        if (has_tickets_) {
            on_free_slot();
        }
    }

    [[nodiscard]] std::size_t taken() const noexcept { return queue_->running_jobs() + unqueued; }
    [[nodiscard]] bool has_plenty() const noexcept {
        return taken() <= slots_ / 2 && queue_->waiting_jobs() == 0;
    }

    /// The slots that are held without a job.
    std::atomic<std::size_t> unqueued{0};

private:
    void fill_slots() noexcept {
        for (std::deque<ticket>& level : tickets_) {
            for (; !level.empty() && taken() < slots_; level.pop_front()) {
                level.front()();
            }
        }
        has_tickets_ = !std::ranges::all_of(tickets_, &std::deque<ticket>::empty);
    }

    const job_queue* queue_;
    std::atomic<std::size_t> slots_{0};
    std::atomic<bool> has_tickets_{false};
    async::detail::checked_mutex mutex_;
    std::array<std::deque<ticket>, priority_count> tickets_;  // The highest level first.
};

struct slot_pool::parts {
    parts(const std::string& name, const async::logger& log)
        : admission{name, std::make_unique<executor_state>(name, log, unpublished, deadlocks,
                                                           std::make_shared<cpu_pacer>(log))},
          installed{std::make_shared<installed_backend>(
              installed_backend{.name = "slots",
                                .local = std::make_unique<slot_backend>(*state_of(admission).queue),
                                .traits = {.uses_affinity = false}})} {}

    [[nodiscard]] slot_backend& gate() const noexcept {
        return static_cast<slot_backend&>(*installed->local);
    }

    metrics unpublished;
    deadlock_detector deadlocks;
    executor admission;
    std::shared_ptr<installed_backend> installed;
};

/// The job that stands for a slot. It is running for as long as the slot is held, and then frees itself.
class slot_pool::slot_job final : public async::detail::operation, private job {
public:
    slot_job(parts& pool, const job_options& options, async::unique_function<withdrawal()> why_stopped)
        : job{async::io_context::current()},
          pool_{&pool},
          options_{options},
          why_stopped_{std::move(why_stopped)} {}

    void await_resume() const { result_.take(); }

    using job::withdraw;

    std::optional<job_refusal> refused;

    void release() noexcept {
        slot_backend& gate = pool_->gate();
        finish();
        gate.on_free_slot();
    }

private:
    void begin(async::io_context&) override { submit(pool_->admission, options_); }
    void cancel() noexcept override { withdraw(why_stopped_()); }

    void run() noexcept override { complete(); }
    void on_overrun() override {}
    void on_complete(job_outcome outcome) override {
        if (outcome == job_outcome::ran) {
            delete this;
            return;
        }
        if (outcome == job_outcome::cancelled) {
            result_.error = std::make_exception_ptr(cancelled{});
        } else {
            refused = refusal();
        }
        complete();
    }

    parts* pool_;
    job_options options_;
    async::unique_function<withdrawal()> why_stopped_;
    async::detail::outcome_of<void> result_;
};

void slot_pool::release::operator()(slot_job* held) const noexcept {
    held->release();
}

void slot_pool::release::operator()(slot_backend* passed) const noexcept {
    passed->free_unqueued();
}

void slot_pool::slot::abandon(withdrawal why) const noexcept {
    if (held_) {
        held_->withdraw(why);
    }
}

slot_pool::slot_pool(const std::string& name, const async::logger& log)
    : parts_{std::make_unique<parts>(name, log)} {}

slot_pool::~slot_pool() {
    // Spare tickets share the ownership of the queue, which shares that of their backend.
    std::ignore = state_of(parts_->admission).queue->configure({}, nullptr);
}

void slot_pool::configure(std::size_t slots, std::size_t max_queue) {
    parts_->gate().resize(slots);
    state_of(parts_->admission)
        .queue->configure({.limits = {.max_queue = max_queue}, .is_paced = false}, parts_->installed)
        .submit_all(parts_->admission);
}

void slot_pool::resize(std::size_t slots) noexcept {
    parts_->gate().resize(slots);
}

std::optional<slot_pool::slot> slot_pool::take_if_plenty() noexcept {
    slot taken = take_anyway();
    return parts_->gate().has_plenty() ? std::optional{std::move(taken)} : std::nullopt;
}

slot_pool::slot slot_pool::take_anyway() noexcept {
    ++parts_->gate().unqueued;
    return slot{&parts_->gate()};
}

task<std::variant<slot_pool::slot, job_refusal>> slot_pool::try_acquire(
    job_options options, async::unique_function<withdrawal()> why_stopped) {
    auto wanted = std::make_unique<slot_job>(*parts_, options, std::move(why_stopped));
    slot_job& granted = *wanted;
    co_await granted;
    if (granted.refused) {
        co_return std::move(*granted.refused);
    }
    co_return slot{wanted.release()};
}

task<std::optional<slot_pool::slot>> slot_pool::acquire_for_request(bool continues, std::string_view busy) {
    const async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    const request_scope* const scope = request_scope::of(inherited.context);
    request_context* const request = scope ? &scope->request() : nullptr;
    if (!request || !request->owner || !async::detail::is_current(*request->origin)) {
        co_return std::nullopt;
    }
    const job_options options{.kind = {.route = request->jobs.kind.route},
                              .level = request->jobs.level,
                              .client = request->owner->client_id(),
                              .client_behind = request->jobs.client_behind,
                              .weight = request->jobs.weight,
                              .timeout = std::chrono::minutes{1},
                              .continues = continues};
    auto waiting = try_acquire(options, [request] { return why_withdrawn(request); });
    std::variant<slot, job_refusal> outcome = co_await std::move(waiting);
    if (slot* const granted = std::get_if<slot>(&outcome)) {
        co_return std::move(*granted);
    }
    if (!continues) {
        auto& why = std::get<job_refusal>(outcome);
        why.text = busy;
        throw step_refused{std::move(why)};
    }
    co_return std::nullopt;
}

std::size_t slot_pool::waiting() const noexcept {
    return parts_->admission.waiting();
}

std::size_t slot_pool::in_use() const noexcept {
    return parts_->gate().taken();
}

}  // namespace sluice::detail
