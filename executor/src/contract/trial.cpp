#include "contract/trial.hpp"

#include <sluice/async/timeout.hpp>
#include <sluice/executor/detail/request_context.hpp>

namespace sluice::detail {

trial::trial(const trial_subject& subject, std::size_t threads) : patience_{subject.patience} {
    executors_.backends().add("checked", [this, &subject](backend_setup setup) {
        setup.settings = subject.settings;
        std::unique_ptr<backend> made = subject.registry->make(subject.name, setup);
        engine_ = made.get();
        return made;
    });
    const options settings{{"default.backend", "checked"}, {"default.threads", threads}, {"default.nice", 0}};
    const executor_set::plan plan = executors_.read(settings);
    subject.settings.check();
    executors_.apply(plan);
    executor_ = &executors_.find(settings, "default", "the check");
}

void trial::complete(task<> work) const {
    async::io_context context;
    std::exception_ptr failure;
    async::detail::supervise(with_timeout(std::move(work), patience_), [&](std::exception_ptr error) {
        failure = std::move(error);
        context.stop();
    }).start(context.get_scheduler());
    context.run();
    if (failure) {
        std::rethrow_exception(failure);
    }
}

task<> trial::job(async::unique_function<void()> body, priority level) {
    request_context request{.origin = &async::io_context::current(), .jobs = {.level = level}};
    request_scope scope{request, step_deadline::request};
    (co_await async::detail::own_inherited_state{}).context = &scope;
    co_await executor_->run(take(body));
}

template <class Condition>
void trial::wait_until(std::unique_lock<std::mutex>& lock, Condition condition) {
    if (!changed_.wait_for(lock, patience_, condition)) {
        throw timed_out{};
    }
}

task<> trial::held_job() {
    return job([this] {
        std::unique_lock lock{mutex_};
        ++held_;
        changed_.notify_all();
        wait_until(lock, [this] { return released_; });
    });
}

void trial::wait_for_held(std::size_t count) {
    std::unique_lock lock{mutex_};
    wait_until(lock, [&] { return held_ >= count; });
}

void trial::release() {
    const std::scoped_lock lock{mutex_};
    released_ = true;
    changed_.notify_all();
}

}  // namespace sluice::detail
