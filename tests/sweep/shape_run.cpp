#include "shape_run.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <queue>
#include <random>

#include <sluice/executor/detail/batch.hpp>

#include "batching/batcher.hpp"

namespace sluice::testing {
namespace {

using detail::admission_policy;
using detail::queue_entry;

async::duration in_ticks(double seconds) {
    return std::chrono::duration_cast<async::duration>(std::chrono::duration<double>{seconds});
}

async::time_point at(double seconds) {
    return async::time_point{std::chrono::hours{1}} + in_ticks(seconds);
}

struct uncalled_function final : detail::batch_function {
    [[nodiscard]] std::unique_ptr<detail::batch_call> make_call() const override { return nullptr; }
};

struct uncalled_member final : detail::batch_member {
    void load(void*) override {}
    void deliver(void*) override {}
    void fail() noexcept override {}
};

enum class stage : std::uint8_t { held, waiting, running, between_steps, over };

struct simulated_request : detail::job_submission, queue_entry {
    simulated_request() : queue_entry{static_cast<const job_submission&>(*this)} {}

    std::uint64_t sender = 0;
    int retries = 0;
    double cost = 0;
    int steps_left = 0;
    stage is = stage::over;
    int pending_events = 0;
    std::optional<async::time_point> hung_up;
    // Of a batch's first member.
    std::vector<queue_entry*> batch;
    async::time_point expected_end;
};

class shape_run {
public:
    shape_run(const traffic_shape& shape, queue_kind kind) : shape_{shape}, kind_{kind}, random_{shape.seed} {
        policy_.served_by = {.workers = shape.workers, .has_queue = kind != queue_kind::unlimited};
        policy_.limits.max_queue = kind == queue_kind::unlimited ? SIZE_MAX / 2 : policy_.limits.max_queue;
        function_.max_size = shape.batch;
        member_.function = &function_;
    }

    shape_result run() {
        const auto places = static_cast<double>(shape_.workers * shape_.batch);
        const double excess = std::max(shape_.load - 1, 0.0);
        // Long enough for an overload to stand out from chance, and for the queue that it has left to clear.
        const double warm_up =
            excess > 0 ? std::max({(std::min(300 / excess, 3000.0) + 100 + 15 * places) / shape_.capacity(),
                                   1.5 * shape_.timeout, 2 + 3 / shape_.load}) +
                             (shape_.steps > 1 ? std::min(shape_.load / 2, 1000 / shape_.capacity()) : 0)
                       : 0;
        const double counted = std::max(
            (excess > 0 ? 400 + 1000 * shape_.deviation : 2500) / shape_.capacity(), 12 * shape_.cost);
        const bool is_stepped = shape_.arrivals == rhythm::stepped;
        const double high_from = is_stepped ? counted / 2 : 0;
        const double high_until = high_from + warm_up + counted;
        const double end = high_until + high_from * 2;
        counted_from_ = at(is_stepped ? 0 : warm_up);
        end_ = at(end);
        for (double time = 0; time < end + shape_.timeout;) {
            run_until(at(time));
            for (int left = 1 + std::geometric_distribution{1 / (shape_.mean_clump + 1e-9)}(random_);
                 left > 0; --left) {
                offer();
            }
            const double load = is_stepped && (time < high_from || time > high_until) ? 0.5 : shape_.load;
            time += std::exponential_distribution{new_requests_for(load) / shape_.mean_clump}(random_);
        }
        run_until(async::time_point::max());
        result_.goodput /= std::chrono::duration<double>{end_ - counted_from_}.count() * places;
        return result_;
    }

private:
    enum class happening : std::uint8_t { finishes, times_out, resubmits, retries };
    struct event {
        async::time_point when;
        happening what;
        simulated_request* subject;

        bool operator<(const event& other) const noexcept { return when > other.when; }
    };

    [[nodiscard]] bool counts(const simulated_request& asked) const {
        return asked.arrival() >= counted_from_ && asked.arrival() < end_;
    }

    void schedule(async::time_point when, happening what, simulated_request& subject) {
        ++subject.pending_events;
        events_.push({when, what, &subject});
    }

    /// The load counts retries. Of attempts at that load, all fail that do not fit.
    [[nodiscard]] double new_requests_for(double load) const {
        const double failing = shape_.clients_do == manners::retry ? std::max(1 - 1 / load, 0.0) : 0;
        return load / (1 + failing + failing * failing) * shape_.capacity();
    }

    void offer() {
        const std::uint64_t sender = random_() % shape_.clients;
        arrive(sender,
               shape_.cost * std::exp(shape_.deviation * (deviations_(random_) - shape_.deviation / 2)), 0);
    }

    void arrive(std::uint64_t sender, double cost, int retries) {
        while (!requests_.empty() && requests_.front().is == stage::over &&
               requests_.front().pending_events == 0) {
            requests_.pop_front();
        }
        simulated_request& asked = requests_.emplace_back();
        asked.sender = sender;
        asked.cost = cost;
        asked.retries = retries;
        asked.steps_left = shape_.steps;
        (shape_.is_proxied ? asked.options.client_behind : asked.options.client) = sender + 1;
        asked.options.arrival = now_;
        asked.options.batch = shape_.batch > 1 ? &member_ : nullptr;
        if (kind_ == queue_kind::told) {
            asked.options.timeout = in_ticks(shape_.timeout);
        }
        result_.sent += counts(asked) ? 1U : 0U;
        submit(asked);
        const bool is_noticed = kind_ == queue_kind::untold && shape_.clients_do != manners::unnoticed;
        if (asked.is != stage::over && (kind_ == queue_kind::told || is_noticed)) {
            schedule(now_ + in_ticks(shape_.timeout), happening::times_out, asked);
        }
        start_jobs();
    }

    detail::flow& flow_of(const simulated_request& asked) {
        return order_.flow_for({asked.options.client, priority::normal, {}}, {}, 1,
                               asked.options.client_behind);
    }

    void submit(simulated_request& asked) {
        asked.submitted = asked.was_held ? asked.submitted : now_;
        detail::flow& its_flow = flow_of(asked);
        policy_.assess(asked, its_flow);
        detail::batcher* const group = asked.options.batch ? &batches_ : nullptr;
        asked.size.cost = group ? group->share_of_batch(asked) : asked.size.cost;
        const detail::verdict judged =
            policy_.judge(asked, its_flow, now_, group, [this](queue_entry& victim) {
                take_out(victim);
                refuse(static_cast<simulated_request&>(victim));
            });
        if (judged.refusal) {
            refuse(asked);
        } else if (judged.hold_until) {
            asked.is = stage::held;
            asked.was_held = true;
            schedule(*judged.hold_until, happening::resubmits, asked);
        } else {
            asked.is = stage::waiting;
            order_.add(asked, its_flow, order_.lane_for({}));
            if (group) {
                group->on_enqueue(asked);
            }
        }
    }

    void take_out(queue_entry& job) {
        order_.remove(job);
        if (shape_.batch > 1) {
            batches_.on_dequeue(job);
        }
    }

    void refuse(simulated_request& asked) {
        asked.is = stage::over;
        result_.refused += counts(asked) ? 1U : 0U;
        result_.cut += asked.options.continues && now_ < asked.deadline ? 1U : 0U;
        retry_later(asked);
    }

    void retry_later(simulated_request& asked) {
        if (shape_.clients_do == manners::retry && asked.retries < 2) {
            const double jitter = std::uniform_real_distribution{1.0, 2.0}(jitters_);
            schedule(now_ + in_ticks(shape_.retry_delay * jitter), happening::retries, asked);
        }
    }

    void start_jobs() {
        while (order_.running().jobs < shape_.workers && order_.waiting().jobs > 0) {
            auto& next =
                static_cast<simulated_request&>(*order_.next(order_.lane_for({}).at(priority::normal)));
            if (shape_.batch > 1) {
                start_batch(next);
            } else if (policy_.reason_not_to_start(next, now_)) {
                take_out(next);
                refuse(next);
            } else {
                start(next, true);
                schedule(now_ + in_ticks(next.cost / shape_.steps), happening::finishes, next);
            }
        }
    }

    void start(simulated_request& asked, bool takes_worker) {
        asked.is = stage::running;
        asked.started = now_;
        order_.start(asked, takes_worker);
    }

    /// Half of a full batch's time is fixed.
    void start_batch(simulated_request& first) {
        const detail::batcher::batch formed = batches_.form(first, now_);
        double seconds = shape_.cost / 2;
        for (queue_entry* const each : formed.members) {
            auto& member = static_cast<simulated_request&>(*each);
            start(member, each == formed.members.front());
            batches_.on_dequeue(member);
            seconds += member.cost / 2 / static_cast<double>(shape_.batch);
        }
        for (queue_entry* const each : formed.late) {
            take_out(*each);
            refuse(static_cast<simulated_request&>(*each));
        }
        if (!formed.members.empty()) {
            auto& leader = static_cast<simulated_request&>(*formed.members.front());
            leader.batch = formed.members;
            leader.expected_end = batches_.on_start(leader, formed.weight);
            schedule(now_ + in_ticks(seconds), happening::finishes, leader);
        }
    }

    void finish_batch(simulated_request& leader) {
        std::ignore = batches_.on_finish(leader.expected_end);
        batches_.learn(leader, leader.batch.size(), now_);
        for (queue_entry* const each : leader.batch) {
            finish(static_cast<simulated_request&>(*each), leader.batch.size());
        }
    }

    void finish(simulated_request& asked, std::size_t sharers) {
        admission_policy::learn(asked, now_, !asked.hung_up,
                                kind_ == queue_kind::told ? std::nullopt : asked.hung_up);
        order_.finish(asked, (now_ - asked.started) / sharers);
        if (--asked.steps_left > 0 && !asked.hung_up) {
            // The worker is free before the I/O thread has submitted the next step.
            asked.is = stage::between_steps;
            asked.options.continues = true;
            asked.options.began_as = detail::job_kind{};
            asked.was_held = false;
            schedule(now_ + in_ticks(std::min(50e-6, shape_.cost / shape_.steps / 20)), happening::resubmits,
                     asked);
            return;
        }
        asked.is = stage::over;
        if (counts(asked) && asked.steps_left == 0 && now_ - asked.arrival() < in_ticks(shape_.timeout)) {
            ++result_.timely;
            result_.goodput += asked.cost;
        }
    }

    void time_out(simulated_request& asked) {
        asked.hung_up = now_;
        if (asked.is == stage::held) {
            flow_of(asked).history->on_probe_hung_up(now_);
        } else if (asked.is == stage::waiting) {
            kind_ == queue_kind::untold ? policy_.learn_hang_up(asked, now_) : policy_.learn_expiry(asked);
            take_out(asked);
        }
        asked.is = asked.is == stage::running ? stage::running : stage::over;
        retry_later(asked);
    }

    void handle(happening what, simulated_request& subject) {
        if (what == happening::finishes) {
            shape_.batch > 1 ? finish_batch(subject) : finish(subject, 1);
        } else if (what == happening::retries && now_ < end_ + in_ticks(shape_.timeout)) {
            arrive(subject.sender, subject.cost, subject.retries + 1);
        } else if (what == happening::times_out && subject.is != stage::over) {
            time_out(subject);
        } else if (what == happening::resubmits && subject.is != stage::over) {
            submit(subject);
        }
    }

    void run_until(async::time_point limit) {
        while (!events_.empty() && events_.top().when <= limit) {
            const auto [when, what, subject] = events_.top();
            events_.pop();
            now_ = when;
            handle(what, *subject);
            --subject->pending_events;
            start_jobs();
        }
        now_ = limit;
    }

    traffic_shape shape_;
    queue_kind kind_;
    // Every kind of queue gets the same new requests, whatever it does with them.
    std::mt19937 random_;
    std::minstd_rand jitters_;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::normal_distribution<> deviations_;
    uncalled_function function_;
    uncalled_member member_;
    std::deque<simulated_request> requests_;
    std::priority_queue<event> events_;
    detail::fair_order order_;
    admission_policy policy_{order_};
    detail::batcher batches_{order_, policy_.served_by};
    async::time_point now_;
    async::time_point counted_from_;
    async::time_point end_;
    shape_result result_;
};

}  // namespace

shape_result run_shape(const traffic_shape& shape, queue_kind kind) {
    return shape_run{shape, kind}.run();
}

}  // namespace sluice::testing
