#include <algorithm>

#include <fmt/format.h>

#include <sluice/text/detail/from_chars.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "background/redis_script.hpp"
#include "background/stores.hpp"
#include "http/unguessable_id.hpp"

namespace sluice::detail::jobs {

namespace {

static_assert(static_cast<int>(priority::highest) == 4 && static_cast<int>(verdict::unavailable) == 7 &&
                  remembered_changes == 4096 && std::string_view{viewer_of_removed} == "-" &&
                  max_doubt == std::chrono::seconds{10},
              "the script has these as constants");

using words = std::vector<std::string>;

template <class Number>
Number number_in(const words& reply, std::size_t place) {
    const std::string& text = reply.at(place);
    Number number{};
    if (number_from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
        throw store_error{"it is damaged: a job lacks a number"};
    }
    return number;
}

template <class Enum>
Enum enum_in(const words& reply, std::size_t place) {
    return static_cast<Enum>(number_in<std::underlying_type_t<Enum>>(reply, place));
}

std::chrono::milliseconds milliseconds_in(const words& reply, std::size_t place) {
    return std::chrono::milliseconds{number_in<std::int64_t>(reply, place)};
}

job_status status_in(const words& reply, std::size_t first) {
    return {.id = reply.at(first),
            .viewer = reply.at(first + 1),
            .state = enum_in<state>(reply, first + 2),
            .progress = number_in<double>(reply, first + 3),
            .attempts = number_in<int>(reply, first + 4),
            .created = timestamp{milliseconds_in(reply, first + 5)},
            .started = timestamp{milliseconds_in(reply, first + 6)},
            .ended = timestamp{milliseconds_in(reply, first + 7)},
            .error = reply.at(first + 8),
            .route = reply.at(first + 9),
            .owner = reply.at(first + 10),
            .note = reply.at(first + 11),
            .due = timestamp{milliseconds_in(reply, first + 12)},
            .serial = number_in<std::int64_t>(reply, first + 13)};
}

/// For a reply that has one word before them.
std::vector<job_status> statuses_in(const words& reply) {
    constexpr std::size_t words_of_a_status = 14;
    std::vector<job_status> all;
    for (std::size_t first = 1; first < reply.size(); first += words_of_a_status) {
        all.push_back(status_in(reply, first));
    }
    return all;
}

std::string count_or_nothing(std::optional<std::chrono::milliseconds> time) {
    return time ? fmt::to_string(time->count()) : "";
}

template <class... Values>
words words_of(const Values&... values) {
    return {fmt::to_string(values)...};
}

/// What `add` and `settle` begin with.
words identity_of(const new_job& job) {
    return words_of(job.id, job.key, job.fingerprint, job.work.client, job.unscoped_key,
                    job.is_anonymous ? 1 : 0);
}

/// `if_refused` is what an error from Redis means.
std::vector<receipt> receipts_in(std::span<const redis::call_reply> replies,
                                 std::span<const new_job* const> jobs, verdict if_refused) {
    std::vector<receipt> receipts;
    receipts.reserve(replies.size());
    for (const auto& [outcome, reply, error] : replies) {
        if (outcome != redis::call_verdict::done) {
            receipts.push_back(
                {outcome == redis::call_verdict::refused ? if_refused : verdict::in_doubt, {}, error});
        } else {
            const job_status unseen{.id = jobs[receipts.size()]->id};
            receipts.push_back({enum_in<verdict>(reply, 0), reply.size() > 1 ? status_in(reply, 1) : unseen});
        }
    }
    return receipts;
}

words words_or_throw(redis::call_reply& reply) {
    return reply.is_done() ? std::move(reply.words) : throw store_error{reply.error};
}

/// How a Redis with that `INFO` could lose a job. Empty if it could not, or does not say.
std::string risk_of_loss(std::string_view info) {
    const auto value_of = [info](std::string_view name) {
        std::string_view rest = info.substr(std::min(info.find(fmt::format("\n{}:", name)), info.size()));
        cut(rest, ':');
        return cut(rest, '\r');
    };
    // The `volatile` policies evict only keys that expire, which a job's do not.
    const bool evicts = value_of("maxmemory_policy").starts_with("allkeys");
    if (!evicts && value_of("aof_enabled") != "0") {
        return {};
    }
    return fmt::format("it {}, and so can lose jobs. Give it `{}`, or set jobs.allow_data_loss = true",
                       evicts ? "evicts keys" : "has no append-only file",
                       evicts ? "maxmemory-policy noeviction" : "appendonly yes");
}

/// Each operation is atomic and final by itself, so there is nothing to commit.
class redis_store final : public job_store {
public:
    redis_store(store_setup setup, const redis::server_settings& server)
        : setup_{std::move(setup)},
          // The script tells this release's processes from those of 1.1 by the sign.
          session_{
              redis::open_session(server, settings().lease, '+' + unguessable_id(), redis_store_script)} {
        check_durability();
        if (!risk_.empty()) {
            throw config_error{fmt::format("jobs.store: Redis at {}:{} cannot be used: {}",
                                           server.server.host, server.server.port, risk_)};
        }
    }

    std::vector<receipt> add(std::span<const new_job* const> jobs) override {
        if (const std::string failure = check_durability(); !failure.empty()) {
            throw store_error{failure};
        }
        for (const new_job* job : jobs) {
            const job_work& work = job->work;
            words arguments = identity_of(*job);
            std::ranges::move(
                words_of(job->viewer, work.route, static_cast<int>(work.level), work.weight,
                         work.timeout.count(), work.repeatable ? 1 : 0, work.request,
                         owner_of_viewer(job->viewer), job->note, job->not_before.time_since_epoch().count(),
                         job->max_attempts, job->has_hook ? 1 : 0, job->run.schedule,
                         job->run.time.time_since_epoch().count(), settings().max_queue,
                         settings().max_queue_for_repeat_client(), settings().max_stored,
                         settings().max_bytes, settings().max_bytes_within_share()),
                std::back_inserter(arguments));
            queue("add", arguments);
        }
        return receipts_in(exchange(), jobs, verdict::unavailable);
    }

    std::vector<receipt> settle(std::span<const new_job* const> jobs) override {
        for (const new_job* job : jobs) {
            queue("settle", identity_of(*job));
        }
        return receipts_in(exchange(), jobs, verdict::in_doubt);
    }

    std::optional<std::vector<std::string>> changes() override {
        const words reply = call("changes", words_of(last_change_));
        last_change_ = number_in<std::int64_t>(reply, 0);
        return reply.at(1) == "1" ? std::optional{words{reply.begin() + 2, reply.end()}} : std::nullopt;
    }

    std::vector<std::optional<job_status>> find(std::span<const std::string> ids) override {
        if (ids.empty()) {
            return {};
        }
        for (const std::string& id : ids) {
            queue("find", {id});
        }
        std::vector<std::optional<job_status>> found;
        found.reserve(ids.size());
        for (redis::call_reply& each : exchange()) {
            const words reply = words_or_throw(each);
            found.push_back(reply.empty() ? std::nullopt : std::optional{status_in(reply, 0)});
        }
        return found;
    }

    std::string response_of(const std::string& id) override {
        return std::move(call("response", {id}).at(0));
    }
    void cancel(const std::string& id) override { call("cancel", {id}); }
    void remove(const std::string& id) override { call("remove", {id}); }
    void retry(const std::string& id) override { call("retry", {id}); }

    job_slice list(const std::string& owner, std::int64_t before, std::size_t count) override {
        const words reply = call("list", words_of(owner, before, count));
        return {statuses_in(reply), number_in<std::int64_t>(reply, 0)};
    }

    schedule_times times_of_schedule(const std::string& name) override {
        const words reply = call("schedule", {name});
        return {timestamp{milliseconds_in(reply, 0)}, timestamp{milliseconds_in(reply, 1)}};
    }

    std::vector<unreported_end> take_unreported(std::size_t count) override {
        const words reply = call("take_unreported", words_of(count));
        std::vector<unreported_end> taken;
        for (const job_status& each : statuses_in(reply)) {
            taken.push_back({each, timestamp{milliseconds_in(reply, 0)} - each.ended});
        }
        return taken;
    }

    void postpone_report(const job_status& ended, std::optional<std::chrono::milliseconds> delay) override {
        call("postpone_report",
             words_of(ended.id, ended.attempts, static_cast<int>(ended.state), count_or_nothing(delay)));
    }

    std::optional<taken_job> take(std::span<const std::string> routes) override {
        words arguments = words_of(settings().max_bytes_to_start(), settings().max_bytes);
        arguments.insert(arguments.end(), routes.begin(), routes.end());
        words reply = call("take", arguments);
        if (reply.empty()) {
            return std::nullopt;
        }
        return taken_job{{reply.at(0), number_in<int>(reply, 1)},
                         {.route = reply.at(2),
                          .level = enum_in<priority>(reply, 3),
                          .client = number_in<std::uint64_t>(reply, 4),
                          .weight = number_in<double>(reply, 5),
                          .timeout = milliseconds_in(reply, 6),
                          .repeatable = reply.at(7) == "1",
                          .request = std::move(reply.at(8))}};
    }

    void end(const attempt_end& outcome) override {
        call("finish", words_of(outcome.which.id, outcome.which.number, static_cast<int>(outcome.next),
                                outcome.error, outcome.response, count_or_nothing(outcome.retry_after)));
    }

    std::vector<attempt> report(std::span<const progress_report> held) override {
        words arguments;
        for (const auto& [which, progress] : held) {
            arguments.insert(arguments.end(),
                             {which.id, fmt::to_string(which.number), fmt::to_string(progress)});
        }
        const words places = call("report", arguments);
        std::vector<attempt> unwanted;
        unwanted.reserve(places.size());
        for (std::size_t index = 0; index < places.size(); ++index) {
            unwanted.push_back(held[number_in<std::size_t>(places, index)].which);
        }
        return unwanted;
    }

    store_totals tidy() override {
        words arguments =
            words_of(settings().max_attempts, settings().retry_pause.count(), settings().keep.count(),
                     setup_.reports_ends ? 1 : 0, lost_once, lost_too_often, route_has_gone);
        arguments.insert(arguments.end(), setup_.routes.begin(), setup_.routes.end());
        const words reply = call("tidy", arguments);
        if (reply.at(3) != "0") {
            setup_.log.error(
                fmt::format("jobs.store: {} job(s) are lost, as something else has deleted them from Redis. "
                            "The last was {}",
                            reply.at(3), reply.at(4)));
        }
        return {number_in<std::int64_t>(reply, 0), number_in<std::int64_t>(reply, 1),
                number_in<std::int64_t>(reply, 2), number_in<std::int64_t>(reply, 5)};
    }

    void commit() override {}
    void roll_back() noexcept override {}

private:
    [[nodiscard]] const job_settings& settings() const noexcept { return setup_.settings; }

    words call(std::string_view operation, const words& arguments) {
        queue(operation, arguments);
        return words_or_throw(exchange().front());
    }

    void queue(std::string_view operation, const words& own) {
        const words common = words_of(format_version, epoch_);
        std::vector<std::string_view> arguments{common.begin(), common.end()};
        arguments.insert(arguments.end(), own.begin(), own.end());
        session_->queue(operation, std::move(arguments));
    }

    /// The calls go out together, so Redis syncs its log once for them all.
    std::vector<redis::call_reply> exchange() {
        std::vector<redis::call_reply> replies = session_->exchange();
        if (!replies.empty() && replies.back().verdict == redis::call_verdict::in_doubt) {
            ++epoch_;
        }
        if (!session_->is_connected()) {
            next_check_ = {};  // The next connection may be to another Redis.
        }
        return replies;
    }

    /// Gives why no job may be added, if so. An operator can change Redis's settings at any time.
    std::string check_durability() {
        if (settings().allows_data_loss || std::chrono::steady_clock::now() < next_check_) {
            return risk_;
        }
        const redis::call_reply reply = session_->info();
        if (!reply.is_done()) {
            return reply.error;
        }
        next_check_ = std::chrono::steady_clock::now() + std::chrono::seconds{1};
        const std::string& info = reply.words.at(0);
        risk_ = risk_of_loss(info);
        if (info.empty() && !std::exchange(has_warned_, true)) {
            setup_.log.warn(
                "jobs.store: Redis forbids INFO, so sluice cannot tell whether it may lose jobs. It needs "
                "`appendonly yes` and `maxmemory-policy noeviction`. Allow the check with +info");
        }
        return risk_;
    }

    store_setup setup_;
    std::unique_ptr<redis::session> session_;
    /// It rises whenever a call is left in doubt.
    std::int64_t epoch_ = 0;
    std::int64_t last_change_ = 0;
    std::chrono::steady_clock::time_point next_check_;
    std::string risk_;
    bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<job_store> open_redis_store(store_setup setup) {
    const redis::server_settings server = setup.settings.redis.value_or(redis::server_settings{});
    return std::make_unique<redis_store>(std::move(setup), server);
}

}  // namespace sluice::detail::jobs
