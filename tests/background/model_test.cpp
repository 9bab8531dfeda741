// SLUICE_MODEL_SEED chooses the first seed. With SLUICE_MODEL_SECONDS, each store goes through further seeds
// for that long. Redis's leases run on real time, so there a seed does not fix the whole run.

#include <map>
#include <random>
#include <set>

#include <fmt/format.h>

#include "background/submissions.hpp"
#include "store_rig.hpp"
#include "support/threads.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
using jobs::state;
using jobs::verdict;

/// All that clients and handlers have seen of one submission.
struct job_history {
    jobs::new_job job;
    /// Nothing while its client waits, or if its process died first.
    std::optional<verdict> answer{};
    bool was_taken = false;
    int starts = 0;
    bool may_be_cancelled = false;
    bool may_be_removed = false;
    std::optional<jobs::job_status> last_seen{};
    /// What the handlers have answered, by attempt.
    std::map<int, std::string> responses{};

    [[nodiscard]] bool must_not_run() const {
        return answer && answer != verdict::stored && answer != verdict::in_doubt;
    }
    [[nodiscard]] bool was_seen_ended() const { return last_seen && last_seen->has_ended(); }
};

/// It uses its store as `job_feed` and `store_thread` do.
struct model_process {
    std::shared_ptr<jobs::job_store> store;
    jobs::submissions waiting{};
    std::vector<jobs::attempt> running{};
    std::vector<jobs::attempt_end> unstored{};
    bool is_stalled = false;
};

class store_model {
public:
    store_model(store_rig& rig, std::uint64_t seed) : rig_{&rig}, chance_{seed} {
        rig.settings.max_queue = 30;
        rig.settings.max_bytes = 100'000;
        rig.settings.lease = 100ms;
        rig.settings.retry_pause = 1ms;
        processes_.resize(rig.kind == store_kind::memory ? 1 : 3);
        restart_all();
    }

    void run() {
        for (int step = 0; step < 3000; ++step) {
            rig_->clock.advance(20ms);
            model_process& process = processes_[below(processes_.size())];
            if (below(25) == 0) {
                cause_fault(process);
            } else if (process.store && !process.is_stalled) {
                act(process);
            }
            if (step % 500 == 499) {
                audit();
            }
        }
        run_to_the_end();
        CHECK(verdicts_.contains(verdict::stored));
        CHECK(verdicts_.contains(verdict::unavailable) == (rig_->kind != store_kind::memory));
    }

private:
    std::size_t below(std::size_t bound) { return chance_() % bound; }

    /// Now and then the work is abandoned before its commit, which to Redis is a lost reply.
    bool transact(model_process& process, const std::function<void(jobs::job_store&)>& work) {
        try {
            work(*process.store);
            if (below(50) == 0) {
                throw jobs::store_error{"abandoned"};
            }
            process.store->commit();
            return true;
        } catch (const jobs::store_error& failure) {
            const std::string cause = failure.what();
            CHECK_MESSAGE(cause.find("attempt to") == std::string::npos, cause);  // Lua's words for a bug.
            process.store->roll_back();
            return false;
        }
    }

    /// Steps are so quick that most would otherwise fall into the pause before a reconnect.
    void await_connection(model_process& process) {
        wait_until(
            [&] { return transact(process, [](jobs::job_store& store) { std::ignore = store.changes(); }); });
    }

    void act(model_process& process) {
        if (rig_->kind == store_kind::redis && below(8) == 0) {
            await_connection(process);
        }
        switch (below(8)) {
            case 0:
                return submit(process);
            case 1:
                return flush(process);
            case 2:
            case 3:
                return take(process);
            case 4:
                return end_one(process);
            case 5:
                return look_and_delete(process);
            default:
                return tick(process);
        }
    }

    void cause_fault(model_process& process) {
        switch (below(12)) {
            case 0:
                return rig_->set_full(below(2) == 0);
            case 1:
                return rig_->set_refusing(below(4) == 0);
            case 2:
                return rig_->lose_next(lost_call::reply);
            case 3:
                return rig_->lose_next(lost_call::stalled);
            case 4:
                return rig_->deliver_stalled_calls();
            case 5:
                process.is_stalled = below(3) == 0;
                return;
            case 6:
                return restart(process);
            case 7:
                return below(3) == 0 ? crash_all() : rig_->heal();
            default:
                return submit_in_doubt(process);
        }
    }

    void submit_in_doubt(model_process& process) {
        if (process.store) {
            rig_->lose_next(below(2) == 0 ? lost_call::reply : lost_call::stalled);
            submit(process);
            rig_->clock.advance(below(5) == 0 ? jobs::max_doubt : 0s);
            if (rig_->kind == store_kind::file && below(4) == 0) {
                flush(process);
                crash_all();
            }
        }
    }

    void restart(model_process& process) {
        if (rig_->kind == store_kind::memory) {
            return;  // Its jobs end with the process.
        }
        process = {};
        try {
            process.store = rig_->open();
        } catch (const jobs::store_error&) {
            REQUIRE(rig_->kind == store_kind::file);
        }
    }

    void restart_all() {
        observer_ = rig_->open();
        for (model_process& each : processes_) {
            each = {rig_->kind == store_kind::memory ? observer_ : rig_->open()};
        }
        audited_.clear();
    }

    void crash_all() {
        if (rig_->kind != store_kind::memory) {
            rig_->crash([this] {
                rig_->heal();
                observer_.reset();
                std::ranges::generate(processes_, [] { return model_process{}; });
            });
            restart_all();
        }
    }

    void submit(model_process& process) {
        for (std::size_t left = 1 + below(2); left > 0; --left) {
            jobs::new_job job =
                make_job(fmt::format("job{}", ids_.size()), UINT64_MAX - below(4), below(500));
            job.work.request += job.id;
            job.work.repeatable = below(2) == 0;
            job.work.level = below(10) == 0 ? priority::high : priority::normal;
            if (below(3) == 0) {
                job.key = fmt::format("key{}", below(ids_.size() / 2 + 1));
                job.fingerprint = below(10) == 0 ? "other" : "usual";
            }
            ids_.push_back(job.id);
            job_history& history = histories_[job.id] = {job};
            process.waiting.push(std::move(job),
                                 [this, &history](const jobs::receipt& given) { on_answer(history, given); });
        }
        flush(process);
    }

    void flush(model_process& process) {
        transact(process,
                 [&](jobs::job_store& store) { process.waiting.flush(store, rig_->clock.now(), true); });
    }

    void on_answer(job_history& history, const jobs::receipt& given) {
        CAPTURE(history.job.id);
        CHECK(!history.answer);
        history.answer = given.verdict;
        verdicts_.insert(given.verdict);
        CHECK(!(history.must_not_run() && (history.was_taken || history.last_seen)));
        if (given.verdict <= verdict::repeated && !history.job.key.empty()) {
            CHECK(job_of_key_.try_emplace(history.job.key, given.job.id).first->second == given.job.id);
        }
    }

    void take(model_process& process) {
        std::optional<jobs::taken_job> taken;
        if (!process.unstored.empty() || process.running.size() >= 3 ||
            !transact(process, [&](jobs::job_store& store) { taken = store.take(store_rig::routes); }) ||
            !taken) {
            return;
        }
        CAPTURE(taken->which.id);
        job_history& history = histories_.at(taken->which.id);
        history.was_taken = true;
        CHECK(!history.must_not_run());
        CHECK(!history.was_seen_ended());
        CHECK(taken->work.request == history.job.work.request);
        CHECK(taken->work.client == history.job.work.client);
        if (below(10) == 0) {
            process.unstored.push_back({taken->which, state::queued});  // Its executor has refused it.
            return;
        }
        ++history.starts;
        CHECK(history.starts <= (history.job.work.repeatable ? rig_->settings.max_attempts : 1));
        process.running.push_back(taken->which);
    }

    void end_one(model_process& process) {
        if (!process.running.empty()) {
            std::swap(process.running[below(process.running.size())], process.running.back());
            const jobs::attempt which = process.running.back();
            process.running.pop_back();
            const std::string response = fmt::format("{}{}", std::string(below(500), 'r'), chance_());
            histories_.at(which.id).responses[which.number] = response;
            process.unstored.push_back({which, state::succeeded, "", response});
        }
        const auto store_all = [&](jobs::job_store& store) {
            std::ranges::for_each(process.unstored, [&](const auto& each) { store.end(each); });
        };
        if (transact(process, store_all)) {
            process.unstored.clear();
        }
    }

    void tick(model_process& process) {
        std::vector<jobs::progress_report> held;
        held.reserve(process.running.size() + process.unstored.size());
        for (const jobs::attempt& each : process.running) {
            held.push_back({each, static_cast<double>(below(4)) / 4});
        }
        for (const jobs::attempt_end& each : process.unstored) {
            held.push_back({each.which, 1});
        }
        transact(process, [](jobs::job_store& store) { store.tidy(); });
        transact(process, [&](jobs::job_store& store) {
            for (const jobs::attempt& unwanted : store.report(held)) {
                std::erase(process.running, unwanted);
            }
        });
    }

    void look_and_delete(model_process& process) {
        if (ids_.empty()) {
            return;
        }
        const std::string id = ids_[ids_.size() - 1 - below(std::min<std::size_t>(ids_.size(), 60))];
        job_history& history = histories_.at(id);
        transact(process, [&](jobs::job_store& store) {
            const std::optional<jobs::job_status> found = store.find({&id, 1}).at(0);
            on_seen(history, found);
            if (found && found->has_ended()) {
                history.may_be_removed = true;
                store.remove(id);
            } else if (found && below(2) == 0) {
                history.may_be_cancelled = true;
                store.cancel(id);
            }
        });
    }

    static void on_seen(job_history& history, const std::optional<jobs::job_status>& found) {
        CAPTURE(history.job.id);
        if (!found) {
            CHECK((history.may_be_removed || (history.answer != verdict::stored && !history.last_seen)));
            return;
        }
        CHECK(!history.must_not_run());
        CHECK((!history.was_seen_ended() || found == history.last_seen));
        CHECK((found->state != state::cancelled || history.may_be_cancelled));
        if (found->state == state::failed) {
            CHECK(found->error == (history.job.work.repeatable ? jobs::lost_too_often : jobs::lost_once));
        }
        history.last_seen = found;
    }

    /// Compares the totals and the changes with the jobs themselves. Gives how many have not ended.
    std::int64_t audit() {
        rig_->heal();
        const jobs::store_totals told = tidy_up(*observer_);
        const std::optional<std::vector<std::string>> changed = observer_->changes();
        const std::vector<std::optional<jobs::job_status>> found = observer_->find(ids_);
        jobs::store_totals counted;
        std::int64_t unended = 0;
        for (std::size_t index = 0; index < ids_.size(); ++index) {
            const std::string& id = ids_[index];
            const std::optional<jobs::job_status>& job = found[index];
            CAPTURE(id);
            job_history& history = histories_.at(id);
            on_seen(history, job);
            if (changed && index < audited_.size() && audited_[index] && audited_[index] != job) {
                CHECK(std::ranges::count(*changed, id) > 0);
            }
            counted.stored += job || (history.last_seen && !history.job.key.empty()) ? 1 : 0;
            if (job && job->has_ended()) {
                const std::string response = observer_->response_of(id);
                CHECK(response ==
                      (job->state == state::succeeded ? history.responses.at(job->attempts) : ""));
                counted.bytes +=
                    std::ssize(job->state == state::failed ? history.job.work.request : response);
            } else if (job) {
                ++unended;
                counted.queued += job->state == state::queued ? 1 : 0;
                counted.bytes += std::ssize(history.job.work.request);
            }
        }
        audited_ = found;
        CHECK(told.queued == counted.queued);
        CHECK(told.stored == counted.stored);
        CHECK(told.bytes == counted.bytes);
        return unended;
    }

    /// Without faults, every client gets its answer, every job ends, and in time nothing is left.
    void run_to_the_end() {
        rig_->heal();
        std::erase_if(processes_, [](const model_process& each) { return !each.store; });
        if (processes_.empty()) {
            processes_.push_back({rig_->open()});
        }
        const auto work_on = [this](model_process& each) {
            flush(each);
            tick(each);
            take(each);
            end_one(each);
        };
        const auto is_over = [](const std::optional<jobs::job_status>& job) {
            return !job || job->has_ended();
        };
        std::vector<std::string> unended = ids_;
        wait_until([&] {
            std::ranges::for_each(processes_, work_on);
            rig_->clock.advance(10s);  // Each store's time starts anew, so a retry can seem far off.
            while (!unended.empty() && is_over(observer_->find({&unended.back(), 1}).at(0))) {
                unended.pop_back();
            }
            return unended.empty() && std::ranges::all_of(processes_, [](const model_process& each) {
                       return each.waiting.empty();
                   });
        });
        CHECK(audit() == 0);
        if (rig_->kind != store_kind::memory) {
            rig_->settings.keep = 0ms;
            observer_ = rig_->open();
        }
        rig_->clock.advance(25h);
        wait_until([&] { return tidy_up(*observer_) == jobs::store_totals{}; });
    }

    store_rig* rig_;
    std::mt19937_64 chance_;
    std::map<std::string, job_history> histories_;
    std::vector<std::string> ids_;
    std::map<std::string, std::string> job_of_key_;
    std::set<verdict> verdicts_;
    std::vector<model_process> processes_;
    std::shared_ptr<jobs::job_store> observer_;
    std::vector<std::optional<jobs::job_status>> audited_;
};

std::uint64_t number_from_environment(const char* name, std::uint64_t fallback) {
    const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never set
    return text ? std::stoull(text) : fallback;
}

TEST_CASE(
    "through any faults, an accepted job ends once, a refused one never runs, and the totals are true") {
    store_rig::for_each_kind([](store_kind kind) {
        const auto end = std::chrono::steady_clock::now() +
                         std::chrono::seconds{number_from_environment("SLUICE_MODEL_SECONDS", 0)};
        std::uint64_t seed = number_from_environment("SLUICE_MODEL_SEED", 1);
        do {
            CAPTURE(seed);
            store_rig rig{kind};
            store_model{rig, seed}.run();
            ++seed;
        } while (std::chrono::steady_clock::now() < end);
    });
}

}  // namespace
}  // namespace sluice::testing
