#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace sluice {

class app;

/// A value that a reload of the settings replaces: see `app::follow`. A copy is a handle on the same value.
/// Safe from any thread, and it may outlive the app.
template <class T>
class live {
public:
    /// The value as it is now. A reload does not change what this gives, so take it once for each request.
    [[nodiscard]] std::shared_ptr<const T> get() const {
        const std::scoped_lock lock{state_->mutex};
        return state_->value;
    }

private:
    friend app;

    struct state {
        std::mutex mutex;
        std::shared_ptr<const T> value;
    };

    live() = default;

    void set(std::shared_ptr<const T> value) const {
        const std::scoped_lock lock{state_->mutex};
        state_->value.swap(value);
    }

    std::shared_ptr<state> state_ = std::make_shared<state>();
};

}  // namespace sluice
