#pragma once

#include <deque>
#include <optional>

#include "runtime/io_thread.hpp"
#include "runtime/server_config.hpp"
#include "transport/listener.hpp"

namespace sluice::detail {

/// Where a listener can be reached.
struct endpoint {
    std::string listener;
    std::uint16_t port = 0;
    std::string url{};
};

/// The side of a server that faces clients: its listeners and its I/O threads. The first thread accepts,
/// and deals the connections out in turn. For one thread at a time, which is none of its own.
class front {
public:
    /// Listens, but accepts nothing yet. `main` does the I/O if there are to be no threads.
    /// Throws `std::system_error`.
    front(const service& served, const server_config& config, const std::deque<entrance>& entrances,
          async::manual_clock* clock, async::io_context& main);
    /// It must have drained, unless it never accepted, and nobody may be running `main`.
    ~front() { join(); }

    void accept();
    /// Stops accepting and finishes what has begun. The last I/O thread to be done calls `on_done`.
    void drain(async::unique_function<void()> on_done);
    /// Ends a drain by force.
    void abort();
    /// Ends the threads, once it has drained.
    void join() noexcept;

    [[nodiscard]] const std::vector<endpoint>& endpoints() const noexcept { return endpoints_; }

private:
    void deal(descriptor socket, const entrance& door);

    std::vector<endpoint> endpoints_;
    std::deque<io_thread> threads_;
    std::deque<listener> listeners_;
    std::size_t next_thread_ = 0;
    std::atomic<std::size_t> undrained_{0};
    async::unique_function<void()> on_drained_;
};

}  // namespace sluice::detail
