#include "upstream/call_thread.hpp"

#include <sluice/threadpool/detail/start_thread.hpp>

#include "basics/run_loop.hpp"

namespace sluice::detail {

struct call_thread::running {
    running(const std::string& name, const service& served, async::manual_clock* clock)
        : loop{{served.log, clock}},
          calls{loop, served, [this] { stop_if_idle(); }},
          thread{threadpool::detail::start_thread(name, [this] { run_until_stopped(loop); })} {}

    ~running() {
        loop.post([this] {
            is_wanted = false;
            stop_if_idle();
        });
        thread.join();
    }

    /// An app that stands in for an upstream may still be at work.
    void stop_if_idle() noexcept {
        if (!is_wanted && calls.idle()) {
            loop.stop();
        }
    }

    async::io_context loop;
    dispatcher calls;
    bool is_wanted = true;
    std::thread thread;
};

call_thread::call_thread(std::string name, const service& served, async::manual_clock* clock) noexcept
    : name_{std::move(name)}, served_{&served}, clock_{clock} {}

call_thread::~call_thread() = default;

dispatcher& call_thread::get() {
    const std::scoped_lock lock{mutex_};
    if (!running_) {
        running_ = std::make_unique<running>(name_, *served_, clock_);
    }
    return running_->calls;
}

}  // namespace sluice::detail
