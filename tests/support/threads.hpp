#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

namespace sluice::testing {

/// Holds up every thread that passes until it is opened. It must outlive those threads.
class gate {
public:
    void pass();
    void open();
    void wait_for_arrivals(std::size_t count);
    [[nodiscard]] auto task() {
        return [this] { pass(); };
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t arrivals_ = 0;
    bool open_ = false;
};

/// Runs `body` on `count` threads at once, and joins them.
void from_threads(std::size_t count, const std::function<void()>& body);

/// For what gives no signal: asks until `done` says yes. Throws if that takes so long that it never will.
void wait_until(const std::function<bool()>& done);

void wait_for_stop(const std::stop_token& stop);

[[nodiscard]] std::string own_thread_name();

}  // namespace sluice::testing
