#pragma once

#include <deque>
#include <string>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/thread_role.hpp>
#include <sluice/async/logger.hpp>
#include <sluice/async/topic.hpp>
#include <sluice/server/http/response.hpp>

#include "dispatch/app_part.hpp"
#include "plumbing/side_threads.hpp"

namespace sluice::detail {

/// The functions of `app::ready_when`. Each has a thread, and those who ask during a run share its result.
class readiness_checks final : public app_part {
public:
    explicit readiness_checks(async::logger log) : log_{std::move(log)} {}

    /// Before the app starts. Throws `config_error`.
    void add(std::string name, async::unique_function<bool()> passes);
    /// Runs them. If all pass, the answer is `headline` and a line for each. Safe from any loop.
    task<response> answer(std::string headline);
    void drain(const work_pass& pass) override;

private:
    struct check {
        std::string name;
        async::unique_function<bool()> passes;
        std::string last_exception;
        work_pass draining;
        bool has_passed = false;
        std::uint64_t runs = 0;
        std::optional<async::time_point> running_since{};
        side_threads thread{"sluice-ready", 1};
    };

    /// Gives how many runs of each had ended.
    [[nodiscard]] std::vector<std::uint64_t> start_all(async::time_point now);
    void run(check& chosen) noexcept;
    [[nodiscard]] bool have_all_run(const std::vector<std::uint64_t>& before);
    task<> wait_for_all(std::vector<std::uint64_t> before, subscription<bool> ends);
    [[nodiscard]] response report(std::string text, async::time_point now);

    async::logger log_;
    topic<bool> ends_;
    async::detail::checked_mutex mutex_;
    std::deque<check> checks_;
};

}  // namespace sluice::detail
