#pragma once

#include <functional>
#include <memory>
#include <utility>

namespace sluice {

class executor;

namespace detail {

struct worker_state;
using state_factory = std::function<std::shared_ptr<void>()>;

[[nodiscard]] std::shared_ptr<worker_state> add_worker_state(executor& owner, state_factory make);
[[nodiscard]] void* state_of_this_thread(const std::shared_ptr<worker_state>& kind);
void renew_worker_state(const std::shared_ptr<worker_state>& kind);

}  // namespace detail

/// Gives each worker its own `T`, by `*` and `->`: see `executor::per_worker`. A copy is a handle on the same
/// objects. Use it in a heavy handler or a step, and keep no reference beyond that. On an I/O thread, it
/// throws `std::logic_error`.
template <class T>
class worker_local {
public:
    T& operator*() const { return *operator->(); }
    T* operator->() const { return static_cast<T*>(detail::state_of_this_thread(kind_)); }

    /// Gives the workers new objects, one at a time, while all go on serving. Each is made, and the old one
    /// destroyed, on another thread than its worker's. It blocks until that is done. If the factory throws,
    /// this throws `std::runtime_error`, and the remaining workers keep theirs.
    void renew() const { detail::renew_worker_state(kind_); }

private:
    friend executor;

    explicit worker_local(std::shared_ptr<detail::worker_state> kind) noexcept : kind_{std::move(kind)} {}

    std::shared_ptr<detail::worker_state> kind_;
};

}  // namespace sluice
