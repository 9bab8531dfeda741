#include "redis/job_taker.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sluice::detail::redis {

using namespace std::chrono_literals;

/// What rounding leaves of a thread. The script has the same figure.
constexpr double negligible_part = 1e-6;

class job_taker::held_job final : public leased_job {
public:
    held_job(job_taker& owner, lease granted) : owner_{&owner} {
        unwanted = granted.unwanted.get_token();
        const std::scoped_lock lock{owner.mutex_};
        lease_ = owner.leases_.insert(owner.leases_.end(), std::move(granted));
    }
    ~held_job() override {
        const std::scoped_lock lock{owner_->mutex_};
        owner_->leases_.erase(lease_);
        owner_->thread_is_free_.notify_one();
        if (owner_->is_drained()) {
            owner_->to_report_.notify_one();
        }
    }
    held_job(const held_job&) = delete;
    held_job& operator=(const held_job&) = delete;

    void answer(std::string bytes) override {
        if (bytes.size() > owner_->settings_.max_job_bytes) {
            reject(fmt::format("the answer is too large to travel (executors.{}.max_job_bytes)",
                               owner_->settings_.executor));
        } else {
            notify(job_event::answered, std::move(bytes));
        }
    }

    void expire() override { notify(job_event::expired, {}); }

    void reject(const std::string& why) override {
        owner_->settings_.log.error(fmt::format("a job for {:?} has failed: {}", contents.name, why));
        notify(job_event::lost, why);
    }

private:
    void notify(job_event kind, std::string more) {
        const std::scoped_lock lock{owner_->mutex_};
        owner_->reports_.push_back({lease_->key, kind, std::move(more)});
        owner_->to_report_.notify_one();
    }

    job_taker* owner_;
    std::list<lease>::iterator lease_;
};

void job_taker::start(async::unique_function<void(std::shared_ptr<leased_job>)> on_job,
                      async::unique_function<void()> on_ready) {
    on_job_ = std::move(on_job);
    on_ready_ = std::move(on_ready);
    heartbeat_ = start_connected(settings_, {.run = std::bind_front(&job_taker::heartbeat_loop, this),
                                             .on_failure = [this] { on_failure(); },
                                             .on_end =
                                                 [this] {
                                                     std::unique_lock lock{mutex_};
                                                     const auto done = std::move(on_drained_);
                                                     lock.unlock();
                                                     if (done) {
                                                         done();
                                                     }
                                                 }});
    taker_ = start_connected(settings_, {.run = std::bind_front(&job_taker::take, this),
                                         .on_failure = [this] { cannot_take_ = true; },
                                         .on_end =
                                             [this] {
                                                 const std::scoped_lock lock{mutex_};
                                                 taking_ = false;
                                                 to_report_.notify_one();
                                             }});
}

void job_taker::drain(async::unique_function<void()> on_done) {
    {
        const std::scoped_lock lock{mutex_};
        on_drained_ = std::move(on_done);
    }
    taker_.request_stop();
}

void job_taker::take(connection& redis, const std::stop_token& stop) {
    for (bool queue_is_empty = false;;) {
        std::unique_lock lock{mutex_};
        thread_is_free_.wait(lock, stop, [this] { return free_threads() > negligible_part; });
        double room = free_threads();
        const bool has_suspect = std::ranges::any_of(
            leases_, [now = clock::now()](const lease& each) { return now < each.suspect_until; });
        lock.unlock();
        if (stop.stop_requested()) {
            return;
        }
        // Blocking on the streams themselves could bring a job from each, which is more than there are
        // threads for.
        if (queue_is_empty) {
            redis.queue_wait_for(settings_.base + "bell");
        }
        redis.queue_operation("take", {name_, fmt::to_string(room), has_suspect ? "0" : "1"});
        if (queue_is_empty) {
            redis.receive();
        }
        const reply taken = redis.receive();
        cannot_take_ = cannot_take_ && !queue_is_empty && taken->elements == 0;
        for (const redisReply* const each : items_of(*taken)) {
            room -= hand_out(*each);
        }
        queue_is_empty = room > negligible_part;
    }
}

double job_taker::free_threads() const noexcept {
    auto free = static_cast<double>(settings_.threads);
    for (const lease& each : leases_) {
        free -= each.part_of_thread;
    }
    return free;
}

double job_taker::hand_out(const redisReply& taken) {
    enum : std::size_t { level, entry, key, runs, time_left, version, name, bytes, slots, field_count };
    if (taken.elements != field_count) {
        throw failure{"the script has given something else than a job"};
    }
    const auto text = [&taken](std::size_t field) { return std::string{text_of(*taken.element[field])}; };
    const auto number = [&taken](std::size_t field) { return taken.element[field]->integer; };

    const auto suspect_until = number(runs) > 1 ? clock::now() + settings_.lease / 4 : clock::time_point{};
    const double part = 1 / std::max(std::strtod(text(slots).c_str(), nullptr), 1.0);
    auto job = std::make_shared<held_job>(
        *this, lease{text(key), text(entry), std::to_string(number(runs)), suspect_until, part});
    job->contents = {.name = text(name), .bytes = text(bytes)};
    job->level = static_cast<priority>(number(level));
    if (number(time_left) > 0) {
        job->time_left = std::min<std::chrono::milliseconds>(std::chrono::milliseconds{number(time_left)},
                                                             std::chrono::years{100});
    }
    if (text(version) == job_format_version) {
        on_job_(std::move(job));
    } else {
        job->reject(fmt::format("the job has the format {:?}, but the worker knows only {:?}",
                                text(version).substr(0, 20), job_format_version));
    }
    return part;
}

void job_taker::heartbeat_loop(connection& redis, const std::stop_token& stop) {
    // A renewal is also how a cancellation arrives.
    const auto interval = std::min(settings_.lease / 4, 100ms);
    for (clock::time_point next_renewal; !stop.stop_requested();) {
        if (clock::now() >= next_renewal) {
            renew(redis);
            next_renewal = clock::now() + interval;
        }
        send_reports(redis);
        std::unique_lock lock{mutex_};
        to_report_.wait_until(lock, stop, next_renewal, [this] { return !reports_.empty() || is_drained(); });
        if (is_drained()) {
            break;
        }
    }
    redis.queue_operation("heartbeat", {known_as_, ""});
    redis.receive();
}

void job_taker::renew(connection& redis) {
    std::unique_lock lock{mutex_};
    std::vector<lease> held{leases_.begin(), leases_.end()};
    const std::string title =
        fmt::format("{} {}", on_drained_ || cannot_take_ ? 0 : settings_.threads, name_);
    lock.unlock();

    redis.queue_operation("heartbeat", {known_as_, title});
    for (const lease& each : held) {
        redis.queue_operation("renew", {name_, each.key, each.entry, each.runs});
    }
    redis.receive();
    known_as_ = title;
    last_heartbeat_ = clock::now();
    for (lease& each : held) {
        if (redis.receive()->integer == 0) {
            each.unwanted.request_stop();
        }
    }
    if (on_ready_) {
        std::exchange(on_ready_, {})();
    }
}

/// A report stays until Redis has it. Sending it twice does no harm.
void job_taker::send_reports(connection& redis) {
    std::unique_lock lock{mutex_};
    std::vector<const report*> batch(reports_.size());
    std::ranges::transform(reports_, batch.begin(), [](const report& each) { return &each; });
    lock.unlock();
    for (const report* const each : batch) {
        redis.queue_operation("finish", {each->key, std::string{static_cast<char>(each->kind)}, each->more});
    }
    for (std::size_t left = batch.size(); left > 0; --left) {
        redis.receive();
        const std::scoped_lock popping{mutex_};
        reports_.pop_front();
    }
}

/// Once the leases have run out, the jobs are another worker's or nobody's.
void job_taker::on_failure() {
    std::unique_lock lock{mutex_};
    std::vector<lease> lapsed;
    if (clock::now() - last_heartbeat_ > settings_.lease) {
        lapsed.assign(leases_.begin(), leases_.end());
        reports_.clear();
    }
    if (is_drained()) {
        heartbeat_.request_stop();
    }
    lock.unlock();
    for (lease& each : lapsed) {
        each.unwanted.request_stop();
    }
}

}  // namespace sluice::detail::redis
