#include "runtime/front.hpp"

namespace sluice::detail {

front::front(const service& served, const server_config& config, const std::deque<entrance>& entrances,
             async::manual_clock* clock, async::io_context& main) {
    std::vector<std::pair<listening_socket, const entrance*>> bound;
    for (const entrance& door : entrances) {
        for (listening_socket& each : listen_on(door.config().address)) {
            endpoints_.push_back({door.config().name, each.port,
                                  (door.config().tls ? "https://" : "http://") + each.authority});
            bound.emplace_back(std::move(each), &door);
        }
    }
    for (std::size_t index = 0; index < std::max<std::size_t>(config.io_threads, 1); ++index) {
        threads_.emplace_back(served, config.transport, clock, config.io_threads == 0 ? &main : nullptr);
    }
    // The first thread starts last: until then nothing is accepted, so a failure leaves nothing to drain.
    for (std::size_t index = 1; index < threads_.size(); ++index) {
        threads_[index].start(index);
    }
    io_thread& first = threads_.front();
    for (auto& each : bound) {
        listeners_.emplace_back(
            first.context(), first.sockets(), std::move(each.first),
            [this, door = each.second](descriptor socket) { deal(std::move(socket), *door); });
    }
}

void front::join() noexcept {
    for (io_thread& each : threads_) {
        each.join();
    }
}

void front::accept() {
    threads_.front().start(0);
}

void front::drain(async::unique_function<void()> on_done) {
    on_drained_ = std::move(on_done);
    undrained_ = threads_.size();
    // By way of the accepting thread, so that it comes behind every connection that was dealt out.
    threads_.front().context().post([this] {
        for (listener& each : listeners_) {
            each.close();
        }
        for (io_thread& each : threads_) {
            each.context().post([this, &each] {
                each.drain([this] {
                    if (--undrained_ == 0) {
                        on_drained_();
                    }
                });
            });
        }
    });
}

void front::abort() {
    for (io_thread& each : threads_) {
        each.context().post([&each] { each.abort(); });
    }
}

void front::deal(descriptor socket, const entrance& door) {
    io_thread& chosen = threads_[next_thread_++ % threads_.size()];
    chosen.context().post(
        [&chosen, &door, socket = std::move(socket)]() mutable { chosen.adopt(std::move(socket), door); });
}

}  // namespace sluice::detail
