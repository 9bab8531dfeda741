#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <sluice/async/detail/deliver.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async {
namespace detail {

template <class T>
using value_or_monostate = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
value_or_monostate<T> take_value(outcome_of<T>& outcome) {
    if constexpr (std::is_void_v<T>) {
        return {};
    } else {
        return outcome.take();
    }
}

}  // namespace detail

/// Runs the tasks concurrently: each in turn begins on this thread and runs until it has to wait.
/// The first exception asks the others to stop, and is rethrown once they have all ended.
/// A stop request reaches them all. The awaiter resumes on the thread where the last one finished.
task<> when_all(std::vector<task<>> tasks);

/// The same, giving the results in the order of the tasks.
template <class T>
task<std::vector<T>> when_all(std::vector<task<T>> tasks) {
    std::vector<detail::outcome_of<T>> outcomes(tasks.size());
    std::vector<task<>> steps;
    steps.reserve(tasks.size());
    for (std::size_t index = 0; index < tasks.size(); ++index) {
        steps.push_back(detail::deliver(std::move(tasks[index]), outcomes[index]));
    }
    co_await when_all(std::move(steps));

    std::vector<T> results;
    results.reserve(outcomes.size());
    for (auto& outcome : outcomes) {
        results.push_back(outcome.take());
    }
    co_return results;
}

/// The same for tasks of any types. A `task<>` gives `std::monostate`.
///
///     auto [user, orders] = co_await when_all(load_user(id), load_orders(id));
template <class... T>
task<std::tuple<detail::value_or_monostate<T>...>> when_all(task<T>... tasks) {
    std::tuple<detail::outcome_of<T>...> outcomes;
    std::vector<task<>> steps;
    steps.reserve(sizeof...(T));
    std::apply([&](auto&... outcome) { (steps.push_back(detail::deliver(std::move(tasks), outcome)), ...); },
               outcomes);
    co_await when_all(std::move(steps));

    co_return std::apply(
        [](auto&... outcome) {
            return std::tuple<detail::value_or_monostate<T>...>(detail::take_value(outcome)...);
        },
        outcomes);
}

}  // namespace sluice::async

namespace sluice {
using async::when_all;
}  // namespace sluice
