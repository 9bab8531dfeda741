#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <random>
#include <span>
#include <thread>

#include <doctest/doctest.h>

#include <sluice/executor/detail/batch.hpp>
#include <sluice/executor/detail/completion_batch.hpp>
#include <sluice/executor/detail/job.hpp>

#include "lone_executor.hpp"
#include "support/threads.hpp"

namespace sluice::testing {
namespace {

using detail::job_outcome;

/// Its inputs are flags. It throws if one is set.
struct touchy_function final : detail::batch_function {
    struct call final : detail::batch_call {
        void* inputs() noexcept override { return &flags; }
        std::size_t invoke(const std::stop_token&) override {
            return std::ranges::count(flags, true) > 0 ? throw std::runtime_error{"spoilt"} : flags.size();
        }
        void* result(std::size_t) noexcept override { return nullptr; }

        std::vector<bool> flags;
    };

    explicit touchy_function(async::duration wait) {
        max_size = 4;
        max_weight = 9;
        linger = wait;
    }
    [[nodiscard]] std::unique_ptr<detail::batch_call> make_call() const override {
        return std::make_unique<call>();
    }
};

struct job_tally {
    std::array<touchy_function, 2> functions{touchy_function{{}},
                                             touchy_function{std::chrono::microseconds{50}}};
    std::atomic<std::size_t> submitted = 0;
    std::array<std::atomic<std::size_t>, detail::job_outcome_count> ended{};

    [[nodiscard]] bool has_every_outcome() const {
        const auto local_ends =
            std::span{ended}.first(static_cast<std::size_t>(detail::job_outcome::impatient));
        return std::ranges::all_of(local_ends, [](const auto& count) { return count > 0; });
    }
};

/// A thread that keeps some jobs submitted with random options, and withdraws some of them.
class busy_loop {
public:
    busy_loop(executor& target, job_tally& tally, unsigned seed)
        : target_{&target}, tally_{&tally}, random_{seed} {
        while (jobs_.size() < 8) {
            context_.post([this, job = &jobs_.emplace_back(*this)] { send(*job); });
        }
        thread_ = std::jthread{[this] { context_.run(); }};
    }

    /// Waits for every job to complete.
    ~busy_loop() { closing_ = true; }

private:
    class checked_job final : public detail::job, public detail::batch_member {
    public:
        explicit checked_job(busy_loop& owner) : job{owner.context_, &owner.batch_}, owner_{&owner} {}

        bool pending = false;
        bool spoils_batch = false;

    private:
        void load(void* inputs) override { static_cast<std::vector<bool>*>(inputs)->push_back(spoils_batch); }
        void deliver(void*) override { ++runs_; }
        void fail() noexcept override { ++runs_; }

        void run() noexcept override {
            ++runs_;
            finish();
        }

        void on_overrun() override { overran_ = true; }

        void on_complete(job_outcome how) override {
            CHECK(&async::io_context::current() == &owner_->context_);
            CHECK(std::exchange(pending, false));
            CHECK(std::exchange(runs_, 0) == (how == job_outcome::ran ? 1 : 0));
            CHECK((!std::exchange(overran_, false) || how == job_outcome::ran));
            ++owner_->tally_->ended[static_cast<std::size_t>(how)];
            owner_->send(*this);
        }

        busy_loop* owner_;
        int runs_ = 0;
        bool overran_ = false;
    };

    void send(checked_job& job) {
        if (closing_) {
            if (++retired_ == jobs_.size()) {
                context_.stop();
            }
            return;
        }
        ++tally_->submitted;
        detail::job_options options = random_options();
        if (random_() % 2 == 0) {
            options.batch = &job;
            job.function = &tally_->functions[random_() % 2];
            job.key = random_() % 4 == 0 ? "other" : "";
            job.weight = random_() % 5;
            job.may_repeat = random_() % 2 == 0;
            job.spoils_batch = random_() % 8 == 0;
        }
        job.submit(*target_, options);
        job.pending = true;
        if (random_() % 8 == 0) {
            jobs_[random_() % jobs_.size()].withdraw();
        }
    }

    detail::job_options random_options() {
        return {.kind = {.route = random_() % 3},
                .level = static_cast<priority>(random_() % priority_count),
                .affinity = random_() % 2 == 0 ? std::optional<std::uint64_t>{random_()} : std::nullopt,
                .bytes = random_() % 100,
                .timeout = std::chrono::microseconds{random_() % 3 == 0 ? random_() % 200 : 0}};
    }

    executor* target_;
    job_tally* tally_;
    std::mt19937 random_;
    async::io_context context_;
    detail::completion_batch batch_{context_};
    std::deque<checked_job> jobs_;
    std::size_t retired_ = 0;
    std::atomic<bool> closing_ = false;
    std::jthread thread_;
};

options random_executor(std::mt19937& random) {
    constexpr std::array backends{"priority", "sharded", "priority", "sharded", "inline"};
    return {{"default.backend", backends[random() % backends.size()]},
            {"default.threads", 1 + random() % 3},
            {"default.nice", 0},
            {"default.max_queue", random() % 24},
            {"default.max_queue_bytes", 100 + random() % 1000}};
}

TEST_CASE(
    "each job has one outcome, however it is submitted, batched, cancelled, expired, swapped and stopped") {
    for (const unsigned seed : {1U, 2U, 3U}) {
        CAPTURE(seed);
        std::mt19937 random{seed};
        job_tally tally;
        lone_executor lone;
        lone.configure(random_executor(random));
        {
            std::deque<busy_loop> loops;
            while (loops.size() < 3) {
                loops.emplace_back(lone.target, tally, static_cast<unsigned>(random()));
            }
            const auto let_them_submit = [&] {
                wait_until([&, enough = tally.submitted + 300] { return tally.submitted >= enough; });
            };
            for (int round = 0; round < 20 || (round < 1000 && !tally.has_every_outcome()); ++round) {
                let_them_submit();
                lone.configure(random_executor(random));
            }
            CHECK(tally.has_every_outcome());
            lone.set.stop();
            let_them_submit();
        }

        std::size_t total = 0;
        for (std::size_t index = 0;
             const char* outcome : {"ran", "cancelled", "expired", "shed", "refused_queue", "refused_bytes",
                                    "refused_deadline", "refused_patience"}) {
            const metric_labels labels{{"executor", "default"}, {"outcome", outcome}};
            const std::size_t count = tally.ended[index++];
            CHECK(lone.registry.counter("sluice_executor_jobs_total", "", labels).value() == count);
            total += count;
        }
        CHECK(total == tally.submitted);
        for (const std::string level : {"queue_length", "queue_bytes", "running"}) {
            CHECK(lone.registry.to_text().find(level + "{executor=\"default\"} 0\n") != std::string::npos);
        }
    }
}

}  // namespace
}  // namespace sluice::testing
