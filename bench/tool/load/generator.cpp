#include "load/generator.hpp"

#include <deque>

#include <boost/intrusive/list.hpp>

#include <sluice/async/timer.hpp>

#include "load/arrivals.hpp"
#include "load/client_connection.hpp"

namespace sluice::bench {
namespace {

using async::time_point;

async::duration exactly(seconds span) {
    return std::chrono::round<async::duration>(span);
}

class generator {
public:
    generator(const scenario& plan, const progress_watcher& watcher, async::manual_clock* clock)
        : plan_{&plan}, watcher_{&watcher}, server_{plan.server, plan.insecure}, context_{{.clock = clock}} {
        result_.routes.resize(plan.routes.size());
        std::mt19937_64 seeds{plan.seed};
        for (const route_load& each : plan.routes) {
            sources_.push_back({each.request_bytes(plan.server),
                                exactly(each.target),
                                {each.rate, plan.poisson, seeds()},
                                &result_.routes[sources_.size()]});
        }
    }

    measurement run() {
        start_ = context_.now();
        measured_from_ = start_ + exactly(plan_->warmup);
        end_ = measured_from_ + exactly(plan_->duration);
        ask_for_turn();
        tick_.expire_after({});
        context_.run();
        result_.duration = std::max(end_, measured_from_) - measured_from_;
        result_.connections = callers_.size();
        return std::move(result_);
    }

private:
    struct source {
        std::string request;
        async::duration target;
        arrivals schedule;
        tally* counts;
    };

    struct caller final : client_connection, boost::intrusive::list_base_hook<> {
        explicit caller(generator& owner)
            : client_connection{owner.server_, *owner.sockets_}, owner{&owner} {}

        void on_answer(int status) override { owner->on_answer(*this, status); }
        void on_failure(const std::string& why) override {
            if (owner->result_.first_error.empty()) {
                owner->result_.first_error = why;
            }
            owner->conclude(*this, "connection_error");
        }

        generator* owner;
        const source* from = nullptr;
        time_point due;
    };

    void ask_for_turn() {
        if (!std::exchange(turn_is_due_, true)) {
            context_.get_scheduler().enqueue(turn_);
        }
    }

    void take_turn() {
        turn_is_due_ = false;
        const time_point now = context_.refresh_now();
        while (!busy_.empty() && busy_.front().due + timeout_ <= now) {
            give_up(busy_.front(), "timeout");
        }
        const time_point next = send_some(now);
        if (next == time_point::max() && busy_.empty() && now >= end_) {
            sockets_->retire();
            context_.stop();
        } else if (next <= now) {
            ask_for_turn();
        } else {
            alarm_.expire_at(std::min(next, busy_.empty() ? end_ : busy_.front().due + timeout_));
        }
    }

    /// Returns when the next request is due. Sends only a few in one call, so that responses are not starved.
    time_point send_some(time_point now) {
        for (int sent = 0;; ++sent) {
            source& from = *std::ranges::min_element(sources_, {},
                                                     [](const source& each) { return each.schedule.next(); });
            const time_point due = start_ + from.schedule.next();
            if (due >= end_) {
                return time_point::max();
            }
            if (due > now || sent == 32) {
                return due;
            }
            if (due + timeout_ <= now || result_.interrupted) {
                count(from, due, "unsent");
            } else if (busy_.size() == plan_->max_connections) {
                result_.ran_out_of_connections = true;
                return time_point::max();
            } else {
                call(from, due);
            }
            if (from.schedule.advance(); due >= measured_from_) {
                result_.lag.add(now - due);
            }
        }
    }

    void call(const source& from, time_point due) {
        if (idle_.empty()) {
            idle_.push_back(&callers_.emplace_back(*this));
        }
        caller& chosen = *idle_.back();
        idle_.pop_back();
        busy_.push_back(chosen);
        chosen.from = &from;
        chosen.due = due;
        chosen.send(from.request);
    }

    void on_answer(caller& called, int status) {
        const time_point now = context_.now();
        const async::duration took = now - called.due;
        const bool succeeded = status >= 200 && status < 400;
        tally& counts = *called.from->counts;
        counts.delivered += succeeded && now >= measured_from_ && now < end_ ? 1 : 0;
        if (called.due >= measured_from_) {
            (succeeded ? counts.successes : counts.other_answers).add(took);
            counts.within_target += succeeded && took <= called.from->target ? 1 : 0;
        }
        conclude(called, std::to_string(status));
    }

    void give_up(caller& called, const std::string& outcome) {
        called.close();
        conclude(called, outcome);
    }

    void conclude(caller& called, const std::string& outcome) {
        count(*called.from, called.due, outcome);
        if (busy_.size() == plan_->max_connections || context_.recent_now() >= end_) {
            ask_for_turn();
        }
        busy_.erase(busy_.iterator_to(called));
        idle_.push_back(&called);
    }

    void count(const source& from, time_point due, const std::string& outcome) const {
        if (due >= measured_from_) {
            ++from.counts->outcomes[outcome];
        }
    }

    void on_tick() {
        const time_point now = context_.refresh_now();
        if ((*watcher_)(std::min(seconds{now - start_} / (end_ - start_), 1.0))) {
            tick_.expire_after(std::chrono::milliseconds{100});
        } else {
            result_.interrupted = true;
            end_ = std::min(end_, now);
            while (!busy_.empty()) {
                give_up(busy_.front(), "interrupted");
            }
        }
        ask_for_turn();
    }

    const scenario* plan_;
    const progress_watcher* watcher_;
    async::duration timeout_ = exactly(plan_->timeout);
    destination server_;
    async::io_context context_;
    std::unique_ptr<detail::poller> sockets_ = detail::make_poller(context_);
    measurement result_;
    std::vector<source> sources_;
    std::deque<caller> callers_;
    std::vector<caller*> idle_;
    boost::intrusive::list<caller> busy_;  // Oldest first.
    time_point start_;
    time_point measured_from_;
    time_point end_;
    bool turn_is_due_ = false;
    async::detail::member_job<generator, &generator::take_turn> turn_{*this};
    async::timer alarm_{context_, [this] { ask_for_turn(); }};
    async::timer tick_{context_, [this] { on_tick(); }};
};

}  // namespace

measurement generate(const scenario& plan, const progress_watcher& watcher, async::manual_clock* clock) {
    return generator{plan, watcher, clock}.run();
}

}  // namespace sluice::bench
