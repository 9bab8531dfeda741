#include "redis/job_sender.hpp"

#include <charconv>

#include "redis/job_taker.hpp"
#include "redis/script.hpp"

namespace sluice::detail::redis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_batch_bytes = std::size_t{1} << 20U;
constexpr const char* redis_is_down = "the workers cannot be reached";

std::string refusal_for(std::string_view error) {
    if (error.find("OOM") != std::string_view::npos) {
        return "Redis is full (its maxmemory)";
    }
    return error.ends_with("no worker is alive") ? "no worker is alive" : "Redis has refused the job";
}

}  // namespace

job_sender::~job_sender() {
    listener_.request_stop();
    speaker_ = {};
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
    speaker_ = start_connected(settings_,
                               {.run = std::bind_front(&job_sender::speak, this), .on_failure = [this] {
                                    if (const std::scoped_lock lock{mutex_}; !std::exchange(is_down_, true)) {
                                        worker_threads_ = 0;
                                        workers_->set(0);
                                    }
                                    on_failure();
                                }});
    listener_ = start_connected(settings_, {.run = std::bind_front(&job_sender::listen, this),
                                            .on_failure = [this] { on_failure(); }});
}

std::unique_ptr<job_source> job_sender::make_source() const {
    return std::make_unique<job_taker>(settings_);
}

void job_sender::send(const std::shared_ptr<claim>& accepted, parcel contents,
                      std::optional<async::duration> time_left) {
    {
        const std::scoped_lock lock{mutex_};
        if (is_down_) {
            accepted->revoke(job_end::unavailable, redis_is_down);
            return;
        }
        accepted->number = ++last_number_;
        open_.emplace(last_number_, open_job{accepted, contents.repeatable});
        unsent_.emplace(last_number_,
                        unsent_job{std::move(contents), accepted->level,
                                   time_left ? std::optional{clock::now() + *time_left} : std::nullopt});
    }
    to_speak_.notify_one();
}

void job_sender::recall(claim& accepted) noexcept {
    if (const std::optional<open_job> job = close(accepted.number, true); job && job->running) {
        accepted.finish_elsewhere(std::nullopt);
    }
}

std::optional<job_sender::open_job> job_sender::close(std::uint64_t number, bool still_in_redis) {
    const std::scoped_lock lock{mutex_};
    auto found = open_.extract(number);
    if (!found) {
        return std::nullopt;
    }
    if (unsent_.erase(number) == 0 && still_in_redis) {
        cancelled_.push_back(number);
        to_speak_.notify_one();
    }
    return std::move(found.mapped());
}

void job_sender::fail(open_job& job, job_end how, std::string why) noexcept {
    if (job.running) {
        job.accepted->fail_elsewhere(how == job_end::expired ? how : job_end::lost, std::move(why));
    } else {
        job.accepted->revoke(how, std::move(why));
    }
}

/// News may have been lost with the connection, so no job can be waited for any longer.
void job_sender::on_failure() {
    const std::scoped_lock lock{mutex_};
    for (auto& [number, job] : open_) {
        const bool was_sent = !unsent_.contains(number);
        if (was_sent) {
            cancelled_.push_back(number);
        }
        const bool may_have_run = job.running || (was_sent && !job.repeatable);
        may_have_run ? fail(job, job_end::lost, "the connection to the workers has broken")
                     : fail(job, job_end::unavailable, redis_is_down);
    }
    open_.clear();
    unsent_.clear();
}

void job_sender::speak(connection& redis, const std::stop_token& stop) {
    if (const std::scoped_lock lock{mutex_}; std::exchange(is_down_, false)) {
        reconnections_->add();
    }
    for (clock::time_point next_upkeep; !stop.stop_requested();) {
        if (clock::now() >= next_upkeep) {
            keep_up(redis);
            next_upkeep = clock::now() + std::min(settings_.lease / 4, 250ms);
        }
        std::unique_lock lock{mutex_};
        to_speak_.wait_until(lock, stop, next_upkeep,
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
        const std::string time_left =
            job.deadline
                ? std::to_string(
                      std::chrono::ceil<std::chrono::milliseconds>(*job.deadline - clock::now()).count())
                : "";
        redis.queue_operation(
            "submit", {key_of(number), std::to_string(static_cast<int>(job.level)), job_format_version,
                       job.contents.name, job.contents.bytes,
                       std::to_string(job.contents.repeatable ? settings_.max_attempts : 1), time_left});
    }
    for (std::size_t left = cancelled.size(); left > 0; --left) {
        redis.receive();
    }
    for (const auto& [number, job] : batch) {
        const reply outcome = redis.receive_even_an_error();
        if (std::optional<open_job> refused =
                outcome->type == REDIS_REPLY_ERROR ? close(number, false) : std::nullopt) {
            settings_.log.debug("Redis has refused a job: " + std::string{text_of(*outcome)});
            fail(*refused, job_end::unavailable, refusal_for(text_of(*outcome)));
        }
    }
}

void job_sender::keep_up(connection& redis) {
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

void job_sender::listen(connection& redis, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        redis.queue_wait_for(inbox_);
        redis.queue({"LPOP", inbox_, "256"});
        if (const reply first = redis.receive(); first->elements == 2) {
            hear(text_of(*first->element[1]));
        }
        for (const reply rest = redis.receive(); const redisReply* const message : items_of(*rest)) {
            hear(text_of(*message));
        }
    }
}

void job_sender::hear(std::string_view message) {
    const std::size_t space = message.find(' ');
    std::uint64_t number = 0;
    if (space == std::string_view::npos || space == 0) {
        return;
    }
    std::from_chars(message.data() + 1, message.data() + space, number);
    const std::string_view more = message.substr(space + 1);
    const auto kind = static_cast<news>(message.front());

    if (kind == news::started) {
        const std::scoped_lock lock{mutex_};
        if (const auto found = open_.find(number); found != open_.end()) {
            open_job& job = found->second;
            takeovers_->add(job.running ? 1 : 0);
            job.running = job.running || job.accepted->begin_elsewhere();
        }
    } else if (std::optional<open_job> job = close(number, false)) {
        if (kind == news::answered && job->running) {
            job->accepted->finish_elsewhere(more);
        } else if (kind == news::expired) {
            fail(*job, job_end::expired, std::string{more});
        } else {
            fail(*job, kind == news::unavailable ? job_end::unavailable : job_end::lost, std::string{more});
        }
    }
}

}  // namespace sluice::detail::redis
