#include "runtime/io_thread.hpp"

#include <sluice/threadpool/detail/scheduling.hpp>

namespace sluice::detail {

io_thread::io_thread(const service& served, transport_choice& transports, async::manual_clock* clock,
                     async::io_context* borrowed)
    : own_context_{borrowed
                       ? nullptr
                       : std::make_unique<async::io_context>(async::io_context_options{served.log, clock})},
      context_{borrowed ? *borrowed : *own_context_},
      transport_{transports.make(context_)},
      dispatcher_{context_, served, [this] { check_drained(); }},
      connections_{context_,
                   *transport_,
                   dispatcher_.client_clock(),
                   {&served.bounds, &served.connections, &served.metrics, &dispatcher_.ledger(), &outputs_},
                   [this] { check_drained(); }} {
    dispatcher_.carrier = transport_.get();
    served.loops.add(dispatcher_.shown());
}

io_thread::~io_thread() {
    dispatcher_.served().loops.remove(dispatcher_.shown());
}

void io_thread::start(std::size_t index) {
    if (dispatcher_.served().metrics_are_read) {
        context_.post([this] { lag_.emplace(dispatcher_); });
    }
    if (own_context_) {
        thread_.start("sluice-io-" + std::to_string(index), thread_role::io, [this] {
            threadpool::detail::request_short_slices();
            run_until_stopped(context_);
        });
    }
}

void io_thread::adopt(descriptor socket, const listener& source) noexcept {
    connections_.adopt(
        std::move(socket), [&](channel& wire) { return source.make_protocol(wire, protocols_); },
        !source.config().proxy_protocol);
}

void io_thread::drain(work_pass pass) {
    draining_ = std::move(pass);
    dispatcher_.begin_drain();
    connections_.drain();
    check_drained();
}

void io_thread::abort() {
    dispatcher_.begin_abort();
    connections_.abort();
    check_drained();
}

void io_thread::check_drained() {
    if (!draining_ || !connections_.empty() || !handshakes_.is_idle()) {
        return;
    }
    lag_.reset();
    // A handler may still be calling an upstream. But a stuck one must not keep a host's Asio context
    // running.
    if (dispatcher_.idle() || dispatcher_.is_aborting()) {
        sockets().retire();
    }
    if (dispatcher_.idle()) {
        dispatcher_.drop_kept();
        draining_.reset();
    }
}

}  // namespace sluice::detail
