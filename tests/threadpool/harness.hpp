#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/thread_ration.hpp"
#include "support/threads.hpp"

namespace sluice::testing {

/// How often the calling thread has used `operator new`.
[[nodiscard]] std::size_t allocations();
/// Lets the calling thread allocate `successes` more times, and then fail once.
void fail_allocation_after(std::size_t successes);
void let_allocations_succeed();

[[nodiscard]] std::vector<int> own_cpus();

template <class T>
inline constexpr bool immovable = !std::is_move_constructible_v<T> && !std::is_move_assignable_v<T>;

inline void do_nothing() {}

[[noreturn]] inline void throw_boom() {
    throw std::runtime_error{"boom"};
}

[[nodiscard]] inline auto append(std::string& text, char letter) {
    return [&text, letter] { text += letter; };
}

/// A task that does nothing, but calls `action` when its last copy is destroyed.
template <class Action>
[[nodiscard]] auto when_destroyed(Action action) {
    return [guard = std::shared_ptr<void>{nullptr, [action = std::move(action)](void*) { action(); }}] {};
}

}  // namespace sluice::testing
