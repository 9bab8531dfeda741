#include <optional>
#include <stop_token>

#include <sluice/async/detail/operation.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/async/timer.hpp>

namespace sluice::async::detail {
namespace {

class limited_run final : public operation {
public:
    limited_run(task<> work, duration limit) : work_{std::move(work)}, limit_{limit} {}

    void await_resume() const {
        try {
            outcome_.take();
        } catch (const cancelled&) {
            if (expired_) {
                throw timed_out{};
            }
            throw;
        }
    }

private:
    void begin(io_context& context) override {
        timer_.emplace(context, [this] {
            expired_ = true;
            stop_.request_stop();
        });
        timer_->expire_after(limit_);
        supervise(std::move(work_), [this](std::exception_ptr error) {
            outcome_.error = std::move(error);
            complete();
        }).start_here({stop_.get_token(), awaiter_context()});
    }

    void cancel() noexcept override {
        timer_->cancel();
        stop_.request_stop();
    }

    task<> work_;
    duration limit_;
    std::stop_source stop_;
    std::optional<timer> timer_;
    outcome_of<void> outcome_;
    bool expired_ = false;
};

}  // namespace

task<> run_within(task<> work, duration limit) {
    limited_run run{std::move(work), limit};
    co_await run;
}

}  // namespace sluice::async::detail
