#include "upstream/call_thread.hpp"

namespace sluice::detail {

struct call_thread::running {
    running(const std::string& name, thread_role role, const service& served, async::manual_clock* clock)
        : loop{{served.log, clock}}, calls{loop, served, [this] { stop_if_idle(); }} {
        thread.start(name, role);
    }

    ~running() {
        loop.post([this] {
            is_wanted = false;
            calls.begin_drain();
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
    loop_thread thread{loop};
};

call_thread::call_thread(std::string name, thread_role role, const service& served,
                         async::manual_clock* clock) noexcept
    : name_{std::move(name)}, role_{role}, served_{&served}, clock_{clock} {}

call_thread::~call_thread() = default;

dispatcher& call_thread::get() {
    return running_.get([this] { return std::make_unique<running>(name_, role_, *served_, clock_); }).calls;
}

}  // namespace sluice::detail
