#include "redis/job_sender.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "redis/job_taker.hpp"
#include "redis/script.hpp"

namespace sluice::detail::redis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_batch_bytes = std::size_t{1} << 20U;

std::string refusal_for(std::string_view error) {
    if (error.find("OOM") != std::string_view::npos) {
        return "Redis is full (its maxmemory)";
    }
    return error.ends_with("no worker is alive") ? "no worker is alive" : "Redis has refused the job";
}

}  // namespace

job_sender::~job_sender() {
    receiver_.request_stop();
    sender_ = {};
    if (workers_) {
        workers_->set(0);
        backlog_->set(0);
    }
}

void job_sender::start() {
    const metric_labels own{{"executor", settings_.executor}};
    workers_ = &registry_->gauge("sluice_redis_workers", "Worker processes that are alive.", own);
    backlog_ =
        &registry_->gauge("sluice_redis_backlog", "Jobs of all front processes that wait in Redis.", own);
    takeovers_ = &registry_->counter("sluice_redis_takeovers_total",
                                     "Jobs that were taken over from a dead worker.", own);
    reconnections_ =
        &registry_->counter("sluice_redis_reconnections_total", "Connections made after a failure.", own);
    sender_ = start_connected(settings_,
                              {.run = std::bind_front(&job_sender::send_loop, this), .on_failure = [this] {
                                   if (const std::scoped_lock lock{mutex_}; !std::exchange(is_down_, true)) {
                                       worker_threads_ = 0;
                                       workers_->set(0);
                                   }
                                   on_failure();
                               }});
    receiver_ = start_connected(settings_, {.run = std::bind_front(&job_sender::receive_loop, this),
                                            .on_failure = [this] { on_failure(); }});
}

std::unique_ptr<job_source> job_sender::make_source() const {
    return std::make_unique<job_taker>(settings_);
}

std::optional<remote_backend::job_id> job_sender::send(remote_submission submission) {
    std::unique_lock lock{mutex_};
    if (is_down_) {
        return std::nullopt;
    }
    const job_id id = ++last_number_;
    const auto deadline =
        submission.time_left ? std::optional{clock::now() + *submission.time_left} : std::nullopt;
    open_.emplace(id, open_job{submission.job, submission.contents.repeatable,
                               submission.scheduling.is_limited_by_patience});
    unsent_.emplace(
        id, unsent_job{std::move(submission.contents), submission.level, deadline, submission.scheduling});
    lock.unlock();
    has_output_.notify_one();
    return id;
}

bool job_sender::recall(job_id id) noexcept {
    const std::scoped_lock lock{mutex_};
    if (open_.erase(id) == 0) {
        return false;
    }
    if (unsent_.erase(id) == 0) {
        cancelled_.push_back(id);
        has_output_.notify_one();
    }
    return true;
}

void job_sender::fail(job_id id, job_outcome outcome, std::string why) {
    const std::scoped_lock lock{mutex_};
    if (const auto job = open_.extract(id)) {
        fail(job.mapped(), outcome, std::move(why));
    }
}

void job_sender::fail(const open_job& job, job_outcome outcome, std::string why) noexcept {
    if (job.running) {
        job.handle.fail(outcome == job_outcome::expired ? outcome : job_outcome::lost, std::move(why));
    } else {
        job.handle.refuse(outcome, std::move(why));
    }
}

/// Events may have been lost with the connection, so no job can be waited for any longer.
void job_sender::on_failure() {
    const std::scoped_lock lock{mutex_};
    for (auto& [number, job] : open_) {
        const bool was_sent = !unsent_.contains(number);
        if (was_sent) {
            cancelled_.push_back(number);
        }
        const bool may_have_run = job.running || (was_sent && !job.repeatable);
        may_have_run ? fail(job, job_outcome::lost, "the connection to the workers has broken")
                     : fail(job, job_outcome::unavailable, workers_are_unreachable);
    }
    open_.clear();
    unsent_.clear();
}

void job_sender::send_loop(connection& redis, const std::stop_token& stop) {
    if (const std::scoped_lock lock{mutex_}; std::exchange(is_down_, false)) {
        reconnections_->add();
    }
    for (clock::time_point next_upkeep; !stop.stop_requested();) {
        if (clock::now() >= next_upkeep) {
            renew_jobs(redis);
            next_upkeep = clock::now() + std::min(settings_.lease / 4, 250ms);
        }
        std::unique_lock lock{mutex_};
        has_output_.wait_until(lock, stop, next_upkeep,
                               [this] { return !unsent_.empty() || !cancelled_.empty(); });
        lock.unlock();
        send_batch(redis);
    }
    send_batch(redis);
}

void job_sender::send_batch(connection& redis) {
    std::unique_lock lock{mutex_};
    const std::vector<std::uint64_t> cancelled = std::exchange(cancelled_, {});
    std::map<std::uint64_t, unsent_job> batch;
    for (std::size_t bytes = 0; !unsent_.empty() && bytes < max_batch_bytes;) {
        bytes += batch.insert(unsent_.extract(unsent_.begin())).position->second.contents.bytes.size();
    }
    lock.unlock();

    for (const std::uint64_t number : cancelled) {
        redis.queue_operation("cancel", {key_of(number)});
    }
    for (const auto& [number, job] : batch) {
        queue_submission(redis, number, job);
    }
    for (std::size_t left = cancelled.size(); left > 0; --left) {
        redis.receive();
    }
    for (const auto& [number, job] : batch) {
        if (const reply result = redis.receive_even_an_error(); result->type == REDIS_REPLY_ERROR) {
            settings_.log.debug("Redis has refused a job: " + std::string{text_of(*result)});
            fail(number, job_outcome::unavailable, refusal_for(text_of(*result)));
        } else if (text_of(*result) == "W") {
            on_waits_too_long(number);
        }
    }
}

void job_sender::queue_submission(connection& redis, std::uint64_t number, const unsent_job& job) const {
    const auto in_milliseconds = [](async::duration time) {
        return fmt::to_string(std::chrono::duration<double, std::milli>{time}.count());
    };
    const std::string time_left =
        job.deadline ? std::to_string(
                           std::chrono::ceil<std::chrono::milliseconds>(*job.deadline - clock::now()).count())
                     : "";
    const remote_scheduling& given = job.scheduling;
    const std::string flow = given.client ? fmt::format("{:x} {}", *given.client, job.contents.name) : "";
    redis.queue_operation(
        "submit",
        {key_of(number), std::to_string(static_cast<int>(job.level)), job_format_version, job.contents.name,
         job.contents.bytes, std::to_string(job.contents.repeatable ? settings_.max_attempts : 1), time_left,
         flow, in_milliseconds(given.expected_cost), fmt::to_string(given.weight),
         given.max_wait ? in_milliseconds(*given.max_wait) : "", std::to_string(given.min_share_percent),
         std::to_string(given.slots)});
}

void job_sender::renew_jobs(connection& redis) {
    std::vector<std::uint64_t> numbers;
    for (const std::scoped_lock lock{mutex_}; const auto& [number, job] : open_) {
        if (!unsent_.empty() && number >= unsent_.begin()->first) {
            break;
        }
        numbers.push_back(number);
    }
    std::vector<std::string> keys(numbers.size());
    std::ranges::transform(numbers, keys.begin(), std::bind_front(&job_sender::key_of, this));
    redis.queue_operation("upkeep", {keys.begin(), keys.end()});
    const reply state = redis.receive();
    const auto count_at = [&](std::size_t index) {
        return index < state->elements ? state->element[index]->integer : 0;
    };
    workers_->set(static_cast<double>(count_at(0)));
    worker_threads_ = static_cast<std::size_t>(count_at(1));
    backlog_->set(static_cast<double>(count_at(2)));
}

void job_sender::receive_loop(connection& redis, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        redis.queue_wait_for(inbox_);
        redis.queue({"LPOP", inbox_, "256"});
        if (const reply first = redis.receive(); first->elements == 2) {
            on_event(text_of(*first->element[1]));
        }
        for (const reply rest = redis.receive(); const redisReply* const message : items_of(*rest)) {
            on_event(text_of(*message));
        }
    }
}

void job_sender::on_event(std::string_view message) {
    const std::size_t space = message.find(' ');
    std::uint64_t number = 0;
    if (space == std::string_view::npos || space == 0) {
        return;
    }
    std::from_chars(message.data() + 1, message.data() + space, number);
    const std::string_view more = message.substr(space + 1);
    switch (static_cast<job_event>(message.front())) {
        case job_event::started:
            on_started(number);
            break;
        case job_event::answered:
            on_answered(number, more);
            break;
        case job_event::expired:
            fail(number, job_outcome::expired, std::string{more});
            break;
        case job_event::waits_too_long:
            on_waits_too_long(number);
            break;
        case job_event::unavailable:
            fail(number, job_outcome::unavailable, std::string{more});
            break;
        default:
            fail(number, job_outcome::lost, std::string{more});
    }
}

void job_sender::on_started(job_id id) {
    const std::scoped_lock lock{mutex_};
    if (const auto found = open_.find(id); found != open_.end()) {
        open_job& job = found->second;
        takeovers_->add(job.running ? 1 : 0);
        job.running = job.running || job.handle.start();
    }
}

void job_sender::on_waits_too_long(job_id id) {
    const std::scoped_lock lock{mutex_};
    if (const auto job = open_.extract(id)) {
        fail(job.mapped(),
             job.mapped().is_limited_by_patience ? job_outcome::impatient : job_outcome::too_late, {});
    }
}

void job_sender::on_answered(job_id id, std::string_view answer) {
    std::unique_lock lock{mutex_};
    const auto job = open_.extract(id);
    if (job && job.mapped().running) {
        lock.unlock();  // Decoding a large answer takes a while.
        job.mapped().handle.succeed(answer);
    } else if (job) {
        fail(job.mapped(), job_outcome::lost, "a worker has answered a job that it had not started");
    }
}

}  // namespace sluice::detail::redis
