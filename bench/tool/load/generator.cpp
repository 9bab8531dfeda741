#include "load/generator.hpp"

#include <algorithm>
#include <deque>

#include <boost/intrusive/list.hpp>
#include <fmt/format.h>

#include <sluice/async/timer.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "load/arrivals.hpp"
#include "load/single_request.hpp"

namespace sluice::bench {
namespace {

using async::time_point;

async::duration exactly(seconds span) {
    return std::chrono::round<async::duration>(span);
}

std::vector<field> fields_of(const route_load& route) {
    std::vector<field> fields;
    for (std::string_view line : route.headers) {
        const std::string_view name = detail::cut(line, ':');
        fields.push_back({name, detail::trim(line)});
    }
    return fields;
}

class generator {
public:
    generator(const scenario& plan, const progress_watcher& watcher, async::manual_clock* clock)
        : plan_{&plan}, watcher_{&watcher}, loop_{clock} {
        result_.routes.resize(plan.routes.size());
        std::mt19937_64 seeds{plan.seed};
        for (const route_load& each : plan.routes) {
            sources_.push_back({&each,
                                &client_for(each),
                                exactly(each.target),
                                {each.rate, plan.poisson, seeds()},
                                &result_.routes[sources_.size()],
                                fields_of(each)});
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
        for (const auto& [name, each] : clients_) {
            result_.connections += each->peak_connections();
        }
        return std::move(result_);
    }

private:
    struct source {
        const route_load* route;
        detail::http_client* sender;
        async::duration target;
        arrivals schedule;
        tally* counts;
        std::vector<field> fields;
        std::string fixed_head{};
        std::size_t sent = 0;
    };

    struct caller final : detail::client_exchange, boost::intrusive::list_base_hook<> {
        explicit caller(generator& owner) noexcept : owner{&owner} {}

        bool on_head(const detail::answer_head& head) override {
            status = head.status;
            return true;
        }
        bool on_body(std::string_view) override { return true; }
        void on_end() noexcept override { owner->on_answer(*this, status); }
        void on_failure(const upstream_error& error) noexcept override { owner->on_failure(*this, error); }

        generator* owner;
        const source* from = nullptr;
        detail::client_request request;
        time_point due;
        int status = 0;
    };

    detail::http_client& client_for(const route_load& route) {
        std::unique_ptr<detail::http_client>& found = clients_[route.client];
        if (found) {
            return *found;
        }
        found = loop_.make_client({plan_->server, !plan_->insecure, plan_->http2, route.address});
        if (const std::optional<upstream_error> failure = request_once(context_, *found, nullptr).failure;
            failure && failure->why() == upstream_failure::unreachable) {
            throw std::runtime_error{fmt::format("{}{} cannot be reached: {}", plan_->server.origin,
                                                 route.address.empty() ? "" : " from " + route.address,
                                                 failure->what())};
        }
        return *found;
    }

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

    void call(source& from, time_point due) {
        if (idle_.empty()) {
            idle_.push_back(&callers_.emplace_back(*this));
        }
        caller& chosen = *idle_.back();
        idle_.pop_back();
        busy_.push_back(chosen);
        const route_load& route = *from.route;
        chosen.from = &from;
        chosen.due = due;
        chosen.request = {.method = route.method,
                          .target = route.path_of(from.sent),
                          .fields = from.fields,
                          .body = route.body_of(from.sent),
                          .http1_head = route.varies() ? nullptr : &from.fixed_head};
        ++from.sent;
        from.sender->start(chosen, chosen.request);
    }

    void on_failure(caller& called, const upstream_error& error) {
        if (result_.first_error.empty()) {
            const bool may_be_certificate = error.why() == upstream_failure::untrusted && !plan_->insecure;
            result_.first_error = std::string{error.what()} +
                                  (may_be_certificate ? " (--insecure accepts any certificate)" : "");
        }
        conclude(called, "connection_error");
    }

    void on_answer(caller& called, int status) {
        const time_point now = context_.now();
        const async::duration took = now - called.due;
        const bool succeeded = status >= 200 && status < 400;
        tally& counts = *called.from->counts;
        counts.delivered += succeeded && now >= measured_from_ && now < end_ ? 1 : 0;
        if (called.due >= measured_from_) {
            (succeeded ? counts.successes : counts.other_answers).add(took);
            if (succeeded) {
                const double progress = seconds{called.due - measured_from_} / plan_->duration;
                counts.slices[std::min(static_cast<std::size_t>(progress * slice_count), slice_count - 1)]
                    .add(took);
            }
            counts.within_target += succeeded && took <= called.from->target ? 1 : 0;
        }
        conclude(called, std::to_string(status));
    }

    void give_up(caller& called, const std::string& outcome) {
        called.from->sender->give_up(called);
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
    detail::client_loop loop_;
    async::io_context& context_ = loop_.context();
    measurement result_;
    std::map<std::string, std::unique_ptr<detail::http_client>> clients_;
    std::vector<source> sources_;
    std::deque<caller> callers_;
    std::vector<caller*> idle_;
    boost::intrusive::list<caller> busy_;  // Oldest first.
    time_point start_;
    time_point measured_from_;
    time_point end_;
    bool turn_is_due_ = false;
    async::detail::member_callback<generator, &generator::take_turn> turn_{*this};
    async::timer alarm_{context_, [this] { ask_for_turn(); }};
    async::timer tick_{context_, [this] { on_tick(); }};
};

}  // namespace

measurement generate(const scenario& plan, const progress_watcher& watcher, async::manual_clock* clock) {
    return generator{plan, watcher, clock}.run();
}

}  // namespace sluice::bench
