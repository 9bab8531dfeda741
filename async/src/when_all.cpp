#include <atomic>
#include <optional>
#include <stop_token>

#include <sluice/async/when_all.hpp>

namespace sluice::async {
namespace {

/// Awaiting it starts the children, and resumes when the last has ended, on whatever thread.
class fork_join : public std::suspend_always {
public:
    explicit fork_join(std::vector<task<>> children)
        : children_{std::move(children)}, unfinished_{children_.size() + 1} {
        // All that can fail is done before any child begins.
        for (task<>& child : children_) {
            child = detail::supervise(std::move(child),
                                      [this](std::exception_ptr error) { child_ended(std::move(error)); });
        }
    }

    bool await_suspend(std::coroutine_handle<task<>::promise_type> parent) {
        parent_ = parent;
        const detail::inherited_state inherited = detail::inherited_from(parent);
        on_parent_stop_.emplace(inherited.stop, forward_stop{&stop_});
        for (task<>& child : children_) {
            std::move(child).start_here({stop_.get_token(), inherited.context});
        }
        return --unfinished_ != 0;
    }

    void await_resume() const {
        if (first_error_) {
            std::rethrow_exception(first_error_);
        }
    }

private:
    struct forward_stop {
        // Uses a copy of the stop source, as the request may end the last child and so destroy the original.
        void operator()() const noexcept { std::stop_source{*target}.request_stop(); }
        std::stop_source* target;
    };

    void child_ended(std::exception_ptr error) {
        if (error && !failed_.exchange(true)) {
            first_error_ = std::move(error);
            stop_.request_stop();
        }
        if (--unfinished_ == 0) {
            parent_.resume();
        }
    }

    std::vector<task<>> children_;
    std::atomic<std::size_t> unfinished_;  // The children, and the loop that starts them.
    std::atomic<bool> failed_{false};
    std::exception_ptr first_error_;
    std::coroutine_handle<> parent_;
    std::stop_source stop_;
    std::optional<std::stop_callback<forward_stop>> on_parent_stop_;
};

}  // namespace

task<> when_all(std::vector<task<>> tasks) {
    fork_join all{std::move(tasks)};
    co_await all;
}

}  // namespace sluice::async
