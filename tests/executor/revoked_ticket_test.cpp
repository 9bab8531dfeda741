#include <vector>

#include <doctest/doctest.h>

#include <sluice/executor/detail/job.hpp>

#include "lone_executor.hpp"

namespace sluice::testing {
namespace {

class impatient_job final : private detail::job {
public:
    explicit impatient_job(async::io_context& home) : job{home}, context_{&home} {}

    detail::job_end submit_and_withdraw(executor& target) {
        submit(target, {});
        withdraw();
        context_->poll();
        return ended_;
    }

private:
    void work() noexcept override { finish(); }
    void on_overrun() override {}
    void on_end(detail::job_end how) override { ended_ = how; }

    async::io_context* context_;
    detail::job_end ended_ = detail::job_end::ran;
};

TEST_CASE("the tickets of revoked jobs that a stuck backend holds are bounded") {
    std::vector<ticket> stuck;
    lone_executor lone;
    lone.set.backends().add("stuck", 1, [&](ticket work) { stuck.push_back(std::move(work)); });
    lone.configure({{"default.backend", "stuck"}, {"default.max_queue", 1}});
    async::io_context home;
    impatient_job job{home};
    for (int count = 0; count < 5000; ++count) {
        job.submit_and_withdraw(lone.target);
    }
    CHECK(stuck.size() == 4096);
    CHECK(job.submit_and_withdraw(lone.target) == detail::job_end::queue_full);

    SUBCASE("until it reaches one") {
        stuck.front()();
        CHECK(job.submit_and_withdraw(lone.target) == detail::job_end::cancelled);
    }
    SUBCASE("and do not count against the next backend") {
        lone.configure({{"default.backend", "inline"}, {"default.max_queue", 1}});
        CHECK(job.submit_and_withdraw(lone.target) == detail::job_end::ran);
    }
}

}  // namespace
}  // namespace sluice::testing
