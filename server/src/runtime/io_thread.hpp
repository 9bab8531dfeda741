#pragma once

#include <optional>

#include "dispatch/dispatcher.hpp"
#include "plumbing/loop_thread.hpp"
#include "plumbing/work_gate.hpp"
#include "protocols/http1/session.hpp"
#include "protocols/http2/http2.hpp"
#include "runtime/lag_meter.hpp"
#include "runtime/listener.hpp"
#include "transport/connection_set.hpp"
#include "transport/transport_choice.hpp"

namespace sluice::detail {

/// One I/O thread and its per-thread state. Call members on that thread, unless they say otherwise.
class io_thread {
public:
    /// From any thread. With a `borrowed` context, no thread is started: whoever runs that context does the
    /// work.
    io_thread(const service& served, transport_choice& transports, async::manual_clock* clock,
              async::io_context* borrowed);
    ~io_thread();
    io_thread(const io_thread&) = delete;
    io_thread& operator=(const io_thread&) = delete;

    /// From another thread.
    void start(std::size_t index);
    /// From another thread. Ends the thread once it has run what is queued.
    void stop() noexcept { thread_.stop(); }

    [[nodiscard]] async::io_context& context() noexcept { return context_; }
    [[nodiscard]] poller& sockets() noexcept { return transport_->sockets(); }
    [[nodiscard]] connection_set& connections() noexcept { return connections_; }

    void adopt(descriptor socket, const listener& source) noexcept;
    /// Keeps the pass until the requests in flight are finished.
    void drain(work_pass pass);
    /// Cancels all work, answers what has no response yet, and closes every connection.
    void abort();

    /// Whether it has been asked to accept connections, and has not done so yet. Safe from any thread.
    std::atomic<bool> helps_to_accept{false};

private:
    void check_drained();

    std::unique_ptr<async::io_context> own_context_;
    async::io_context& context_;
    std::unique_ptr<transport> transport_;
    dispatcher dispatcher_;
    loop_admission handshakes_{"handshakes", dispatcher_.served().log, dispatcher_.bulk(),
                               bulk_queue::lane::newcomers, [this] { check_drained(); }};
    output_pool outputs_{context_, dispatcher_.served().memory};
    due_list due_{context_};
    http1_shared http1_{dispatcher_};
    protocol_choice protocols_{
        [this](channel& wire) { return std::make_unique<http1_session>(wire, http1_); },
        make_http2_factory(dispatcher_, due_),
        &dispatcher_.bulk(),
        &handshakes_,
        &due_,
        &outputs_};
    connection_set connections_;
    std::optional<lag_meter> lag_;
    work_pass draining_;
    loop_thread thread_{context_};
};

}  // namespace sluice::detail
