#include "dispatch/remote/job_runner.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <sluice/server/typed/result.hpp>

#include "dispatch/direct_call.hpp"
#include "dispatch/exchange.hpp"
#include "dispatch/job_format.hpp"
#include "dispatch/remote/stored_job.hpp"
#include "http/caller_timeout.hpp"

namespace sluice::detail {

namespace {

std::unique_ptr<spill_file> map_body_file(const std::string& path) {
    descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    const off_t size = file ? ::lseek(file.get(), 0, SEEK_END) : -1;
    if (size < 0) {
        throw std::system_error{errno, std::generic_category(), "its body cannot be read from jobs.folder"};
    }
    return std::make_unique<spill_file>(std::move(file), static_cast<std::size_t>(size));
}

}  // namespace

/// Gives an exchange the request of one job, and hands the response back.
class job_runner::remote_call final : private direct_call {
public:
    remote_call(job_runner& owner, std::shared_ptr<leased_job> job) noexcept
        : owner_{&owner}, job_{std::move(job)}, stored_{dynamic_cast<stored_job*>(job_.get())} {}
    ~remote_call() {
        if (served_) {
            served_->share_while_busy(job_);  // Its thread is not free yet, and the request views it.
        }
        hang_up();
    }
    remote_call(const remote_call&) = delete;
    remote_call& operator=(const remote_call&) = delete;

    void begin(const route& chosen, std::list<remote_call>::iterator place) {
        place_ = place;
        served_ = &open(owner_->dispatcher_);
        served_->retain();
        const std::string_view body = unpack_request(job_->contents.bytes, served_->request);
        if (served_->request.encoded_params.size() != chosen.pattern.names().size()) {
            throw undecodable{};
        }
        served_->request.stored_job = job_->signals.get();
        if (stored_) {
            served_->request.attach(stored_->identity);
            std::string& log_prefix = served_->request.context.trace_tag;
            log_prefix += fmt::format("{}job={}", log_prefix.empty() ? "" : " ", stored_->identity.id);
        }
        if (stored_ && !stored_->body_file.empty()) {
            served_->request.content.adopt(map_body_file(stored_->body_file));
        }
        on_unwanted_.emplace(job_->unwanted, [this] { end(); });
        served_->endpoint.preset_job_options(options_for(chosen));
        begin_routed(chosen, body);
    }

private:
    [[nodiscard]] job_options options_for(const route& chosen) const {
        job_options options{.kind = {.route = chosen.number},
                            .level = job_->level,
                            .client = job_->client,
                            .weight = job_->weight,
                            .timeout = job_->time_left.value_or(async::duration{}),
                            .client_is_waiting = false,
                            .is_background = job_->signals != nullptr};
        // A deadline that may come from a header must not pass for the route's, at which a handler is killed.
        if (const request_data& req = served_->request;
            job_->time_left && !job_->signals && caller_timeout(req.fields, req.bounds->deadline_headers)) {
            options.caller_timeout = options.timeout;
        }
        return options;
    }

    void send(response&& answer) override {
        if (answer.is_streamed() && stored_) {
            head_ = std::move(answer.set_body({}));
            return;
        }
        if (answer.is_streamed()) {
            job_->reject(streams_not_serializable);
        } else if (served_->endpoint.has_expired() || can_wait_for_room(answer)) {
            job_->expire();  // As an answer, it would teach the front that the route is quick.
        } else if (stored_) {
            stored_->finish(std::move(answer));
        } else {
            job_->answer(pack_response(answer));
        }
        end();
    }

    [[nodiscard]] bool can_wait_for_room(const response& answer) const noexcept {
        return job_->signals && !job_->signals->has_begun && answer.code() == status::service_unavailable;
    }

    void send_piece(std::string&& piece) override {
        if (head_ && !stored_->add_piece(piece)) {
            head_.reset();
            end();
        }
    }

    [[nodiscard]] bool has_room() const noexcept override { return head_.has_value(); }

    void end_stream(bool complete) override {
        if (std::optional<response> head = std::exchange(head_, std::nullopt)) {
            if (!complete) {
                stored_->start_over();
            }
            stored_->finish(complete ? std::move(*head) : problem{status::internal_server_error});
            end();
        }
    }

    /// From any thread.
    void end() {
        owner_->context_.post([owner = owner_, place = place_, alive = lifetime()] {
            if (!alive.expired()) {
                owner->calls_.erase(place);
            }
        });
    }

    job_runner* owner_;
    std::shared_ptr<leased_job> job_;
    stored_job* stored_;            // Null for a job from a frontend.
    std::optional<response> head_;  // While its body is streamed.
    std::list<remote_call>::iterator place_;
    exchange* served_ = nullptr;
    std::optional<std::stop_callback<std::function<void()>>> on_unwanted_;
};

job_runner::job_runner(const service& served, job_sources sources, async::manual_clock* clock,
                       async::unique_function<void()> on_ready)
    : context_{{served.log, clock}},
      dispatcher_{context_, served, [] {}},
      sources_{std::move(sources)},

      on_ready_{std::move(on_ready)} {
    for (const auto& [executor, source] : sources_) {
        source->can_work = [&served] { return served.processes.empty_executors == 0; };
    }
    for (const route& each : served.routes.all()) {
        routes_[each.name()] = &each;
    }
    thread_.start("sluice-jobs", thread_role::io);
}

job_runner::~job_runner() {
    job_runner::stop();
}

void job_runner::start() {
    const auto unready = std::make_shared<std::atomic<std::size_t>>(sources_.size());
    for (const auto& [executor, source] : sources_) {
        source->start(
            [this, name = executor](std::shared_ptr<leased_job> job) {
                context_.post([this, name, job = std::move(job)] { serve(name, job); });
            },
            [this, unready] {
                if (--*unready == 0) {
                    on_ready_();
                }
            });
    }
}

void job_runner::serve(const std::string& executor, const std::shared_ptr<leased_job>& job) {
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

void job_runner::drain(const work_pass& pass) {
    for (const auto& [executor, source] : sources_) {
        source->drain([own = pass]() mutable { own.reset(); });
    }
}

void job_runner::abort() {
    context_.post([this] {
        aborted_ = true;
        dispatcher_.begin_abort();
        calls_.clear();
    });
}

void job_runner::stop() noexcept {
    thread_.stop();
    sources_.clear();
}

}  // namespace sluice::detail
