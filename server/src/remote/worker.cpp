#include "remote/worker.hpp"

#include <fmt/format.h>

#include <sluice/server/result.hpp>
#include <sluice/threadpool/detail/start_thread.hpp>

#include "basics/run_loop.hpp"
#include "dispatch/exchange.hpp"
#include "dispatch/job_format.hpp"

namespace sluice::detail {

/// Plays the protocol's part for one job: it gives the exchange the request, and hands the response back.
class worker::remote_call final : private response_encoder {
public:
    remote_call(worker& owner, std::shared_ptr<leased_job> job) noexcept
        : owner_{&owner}, job_{std::move(job)} {}
    ~remote_call() {
        if (exchange_) {
            exchange_->share_while_busy(job_);  // Its thread is not free yet, and the request views it.
        }
    }
    remote_call(const remote_call&) = delete;
    remote_call& operator=(const remote_call&) = delete;

    void begin(const route& chosen, std::list<remote_call>::iterator place) {
        place_ = place;
        exchange_ = owner_->dispatcher_.open();
        exchange_->retain();
        body_ = unpack_request(job_->contents.bytes, exchange_->request);
        if (exchange_->request.encoded_params.size() != chosen.pattern.names().size()) {
            throw undecodable{};
        }
        exchange_->request.stored_job = job_->signals.get();
        on_unwanted_.emplace(job_->unwanted, [this] { end(); });
        exchange_->endpoint.preset_job_options({.kind = {.route = chosen.number},
                                                .level = job_->level,
                                                .client = job_->client,
                                                .weight = job_->weight,
                                                .timeout = job_->time_left.value_or(async::duration{}),
                                                .client_is_waiting = false});
        exchange_->begin_routed(*this, chosen, body_.size());
    }

private:
    void want_body() override {
        exchange_->body.add(body_);
        exchange_->body.end();
    }

    void send(response&& answer) override {
        if (answer.is_streamed()) {
            job_->reject(streams_not_serializable);
        } else if (exchange_->endpoint.has_expired() || can_wait_for_room(answer)) {
            job_->expire();  // As an answer, it would teach the front that the route is quick.
        } else {
            job_->answer(pack_response(answer));
        }
        end();
    }

    [[nodiscard]] bool can_wait_for_room(const response& answer) const noexcept {
        return job_->signals && !job_->signals->has_begun && answer.code() == status::service_unavailable;
    }

    void pause_body() override {}
    void send_piece(std::string&&) override {}
    [[nodiscard]] bool has_room() const noexcept override { return false; }
    void end_stream(bool) override {}

    /// From any thread.
    void end() {
        owner_->context_.post([owner = owner_, place = place_, alive = std::weak_ptr{alive_}] {
            if (!alive.expired()) {
                owner->calls_.erase(place);
            }
        });
    }

    worker* owner_;
    std::shared_ptr<leased_job> job_;
    std::list<remote_call>::iterator place_;
    std::string_view body_;
    exchange_handle exchange_;
    std::shared_ptr<bool> alive_ = std::make_shared<bool>();
    std::optional<std::stop_callback<std::function<void()>>> on_unwanted_;
};

worker::worker(const service& served, job_sources sources, async::manual_clock* clock,
               async::unique_function<void()> on_ready)
    : context_{{served.log, clock}},
      dispatcher_{context_, served, [] {}},
      sources_{std::move(sources)},
      unready_{sources_.size()},
      undrained_{sources_.size()},
      on_ready_{std::move(on_ready)} {
    for (const route& each : served.routes.all()) {
        routes_[each.name()] = &each;
    }
    thread_ = threadpool::detail::start_thread("sluice-jobs", [this] { run_until_stopped(context_); });
}

worker::~worker() {
    worker::join();
}

void worker::accept() {
    for (const auto& [executor, source] : sources_) {
        source->start(
            [this, name = executor](std::shared_ptr<leased_job> job) {
                context_.post([this, name, job = std::move(job)] { serve(name, job); });
            },
            [this] {
                if (--unready_ == 0) {
                    on_ready_();
                }
            });
    }
}

void worker::serve(const std::string& executor, const std::shared_ptr<leased_job>& job) {
    const auto found = routes_.find(job->contents.name);
    if (found == routes_.end() || (!executor.empty() && found->second->options.executor != executor)) {
        job->reject(fmt::format("the worker has no route {:?} on the executor '{}'. Is it the same program?",
                                job->contents.name.substr(0, 200), executor));
    } else if (!aborted_) {
        const auto call = calls_.emplace(calls_.end(), *this, job);
        try {
            call->begin(*found->second, call);
        } catch (const std::exception& failure) {
            job->reject(failure.what());
            calls_.erase(call);
        }
    }
}

void worker::drain(async::unique_function<void()> on_done) {
    on_drained_ = std::move(on_done);
    for (const auto& [executor, source] : sources_) {
        source->drain([this] {
            if (--undrained_ == 0) {
                on_drained_();
            }
        });
    }
}

void worker::abort() {
    context_.post([this] {
        aborted_ = true;
        dispatcher_.begin_abort();
        calls_.clear();
    });
}

void worker::join() noexcept {
    if (thread_.joinable()) {
        context_.stop();
        thread_.join();
    }
    sources_.clear();
}

}  // namespace sluice::detail
