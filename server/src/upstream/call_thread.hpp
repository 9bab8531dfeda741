#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "dispatch/dispatcher.hpp"

namespace sluice::detail {

/// Takes an I/O thread's part for calls that belong to no request. It starts when it is first needed. Safe
/// from any thread.
class call_thread {
public:
    call_thread(std::string name, const service& served, async::manual_clock* clock) noexcept;
    /// Its calls must have ended.
    ~call_thread();

    [[nodiscard]] dispatcher& get();

private:
    struct running;

    std::string name_;
    const service* served_;
    async::manual_clock* clock_;
    std::mutex mutex_;
    std::unique_ptr<running> running_;
};

}  // namespace sluice::detail
