#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include <sluice/executor/detail/step.hpp>
#include <sluice/executor/worker_local.hpp>

namespace sluice {

class executor;

namespace detail {
class executor_set;
class slot_pool;
struct executor_state;
executor_state& state_of(const executor& target) noexcept;
}  // namespace detail

/// An executor did not run a step: its queue was full, the step could not finish in time, or it
/// would have waited for ever for workers that were waiting for it.
/// If a handler lets it escape, the client gets 503 with `Retry-After`.
struct overloaded : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Has `executor::run` move from a named object, which it would otherwise copy.
template <class T>
[[nodiscard]] detail::taken<T> take(T& named) noexcept {
    return {&named};
}

/// A named place for heavy work. Settings choose the backend that runs it. Safe from any thread, for
/// as long as its app lives.
class executor {
public:
    ~executor();
    executor(const executor&) = delete;
    executor& operator=(const executor&) = delete;

    [[nodiscard]] const std::string& name() const noexcept { return name_; }
    /// How many jobs are queued, and how many are on workers, at this moment. A running batch counts as one.
    [[nodiscard]] std::size_t waiting() const noexcept;
    [[nodiscard]] std::size_t running() const noexcept;

    /// Calls `function(arguments...)` on a worker, and resumes the awaiter on its own thread:
    ///
    ///     auto label = co_await models.run(classify, take(features));
    ///
    /// The function may take a `std::stop_token` first. Inside a handler, the step has the request's
    /// priority, affinity and deadline. It throws what the function threw, or `overloaded` if it never
    /// ran, `timed_out` if it overran, or `cancelled`. It always waits for a function that has begun, so
    /// that may borrow from the awaiter.
    template <class Function, class... Arguments>
    [[nodiscard]] auto run(Function&& function, Arguments&&... arguments) {
        static_assert((detail::safe_in_await<Function> && ... && detail::safe_in_await<Arguments>),
                      "g++ 12 destroys an owning temporary twice inside co_await. Give the lambda or "
                      "argument a name first, and pass `name` to copy it or `sluice::take(name)` to move it");
        return detail::make_step(*this, detail::owned(std::forward<Function>(function)),
                                 detail::owned(std::forward<Arguments>(arguments))...);
    }

    /// Gives each worker its own result of `make()`, which is called on that worker, on many at once. The
    /// object is destroyed there too. Call this before the app starts.
    ///
    /// The built-in pools make theirs before they take any work, and what `make` throws fails the start or
    /// the reload. On any other thread, such as one of your own pool, it is made at its first use.
    template <class Factory>
    [[nodiscard]] auto per_worker(Factory make) {
        using state = std::remove_cvref_t<std::invoke_result_t<const Factory&>>;
        return worker_local<state>{
            detail::add_worker_state(*this, [make = std::make_shared<const Factory>(std::move(make))] {
                return std::shared_ptr<void>{
                    new state((*make)())};  // Not make_shared, as it need not be movable.
            })};
    }

private:
    friend detail::executor_set;
    friend detail::slot_pool;
    friend detail::executor_state& detail::state_of(const executor& target) noexcept;

    executor(std::string name, std::unique_ptr<detail::executor_state> state) noexcept;

    std::string name_;
    std::unique_ptr<detail::executor_state> state_;
};

}  // namespace sluice
