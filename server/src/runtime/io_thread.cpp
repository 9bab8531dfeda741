#include "runtime/io_thread.hpp"

#include <sluice/threadpool/this_thread.hpp>

namespace sluice::detail {

io_thread::io_thread(const service& served, std::string_view transport, async::manual_clock* clock)
    : context_{{.log = served.log, .clock = clock}},
      poller_{make_poller(transport, context_)},
      dispatcher_{context_, served, [this] { check_drained(); }},
      connections_{context_, *poller_, served.bounds, [this] { check_drained(); }} {}

void io_thread::start(std::size_t index) {
    thread_ = std::thread{[this, index] {
        threadpool::this_thread::set_name("sluice-io-" + std::to_string(index));
        run();
    }};
}

void io_thread::join() noexcept {
    if (thread_.joinable()) {
        context_.stop();
        thread_.join();
    }
}

void io_thread::adopt(descriptor socket) noexcept {
    connections_.adopt(std::move(socket),
                       [this](channel& wire) { return std::make_unique<http1_session>(wire, http1_); });
}

void io_thread::drain(async::unique_function<void()> on_done) {
    on_drained_ = std::move(on_done);
    connections_.drain();
    check_drained();
}

void io_thread::abort() {
    connections_.close_all();
}

void io_thread::run() noexcept {
    for (;;) {
        try {
            context_.run();
            return;
        } catch (...) {
            dispatcher_.served().log.error("a job on an I/O thread threw: " +
                                           async::describe(std::current_exception()));
        }
    }
}

void io_thread::check_drained() {
    if (on_drained_ && connections_.empty() && dispatcher_.idle()) {
        std::exchange(on_drained_, {})();
    }
}

}  // namespace sluice::detail
