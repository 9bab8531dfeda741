#include "runtime/http_frontend.hpp"

#include <algorithm>

#include "plumbing/network_wait.hpp"

namespace sluice::detail {

http_frontend::http_frontend(const service& served, const server_config& config,
                             const std::deque<listener>& listeners, async::manual_clock* clock,
                             async::io_context& main) {
    transport_choice transports{config.transport, config.io_threads};
    served.log.info("the transport is " + transports.describe());
    served.connections.configure(served.bounds);
    std::vector<std::pair<listening_socket, const listener*>> bound;
    for (const listener& source : listeners) {
        for (listening_socket& each : listen_on(source.config().address)) {
            addresses_.push_back({source.config().name, each.port,
                                  (source.config().tls ? "https://" : "http://") + each.authority});
            bound.emplace_back(std::move(each), &source);
        }
    }
    for (std::size_t index = 0; index < std::max<std::size_t>(config.io_threads, 1); ++index) {
        threads_.emplace_back(served, transports, clock, config.io_threads == 0 ? &main : nullptr);
    }
    // The first thread starts last: until then nothing is accepted, so a failure leaves nothing to drain.
    for (std::size_t index = 1; index < threads_.size(); ++index) {
        threads_[index].start(index);
    }
    io_thread& first = threads_.front();
    for (auto& each : bound) {
        acceptors_.emplace_back(
            first.context(), first.sockets(), served.metrics, std::move(each.first),
            [this, source = each.second](descriptor socket) { assign(std::move(socket), *source); },
            [this, source = each.second](const acceptor::shared_socket& socket) {
                share_backlog(socket, *source);
            });
    }
}

void http_frontend::stop() noexcept {
    for (io_thread& each : threads_) {
        each.stop();
    }
}

void http_frontend::start() {
    threads_.front().start(0);
}

void http_frontend::drain(const work_pass& pass) {
    draining_ = pass;
    async::io_context& accepting = threads_.front().context();
    accepting.post([this, &accepting] {
        if (std::ranges::count_if(acceptors_, &acceptor::divert_newcomers) > 0) {
            handshake_timer_.emplace(accepting, [this] { stop_accepting(); })
                .expire_after(network_wait(accepting, longest_usual_round_trip));
        } else {
            stop_accepting();
        }
    });
}

/// On the accepting thread, so that each thread adopts all its connections before it drains.
void http_frontend::stop_accepting() {
    for (acceptor& each : acceptors_) {
        each.close();
    }
    for (io_thread& each : threads_) {
        each.context().post([&each, pass = draining_]() mutable { each.drain(std::move(pass)); });
    }
    draining_.reset();
}

void http_frontend::abort() {
    for (io_thread& each : threads_) {
        each.context().post([&each] { each.abort(); });
    }
}

void http_frontend::assign(descriptor socket, const listener& source) {
    offer(std::move(socket), source, next_thread_++, threads_.size());
}

/// Each thread gets this job before it is told to drain, so it serves whatever it accepts.
void http_frontend::share_backlog(const acceptor::shared_socket& listening, const listener& source) {
    for (std::size_t thread = 1; thread < threads_.size(); ++thread) {
        if (threads_[thread].helps_to_accept.exchange(true)) {
            continue;
        }
        threads_[thread].context().post([this, listening, &source, thread] {
            threads_[thread].helps_to_accept = false;
            acceptor::accept_some(*listening, acceptor::max_in_one_turn, [&](descriptor socket) {
                take(std::move(socket), source, thread, threads_.size());
            });
        });
    }
}

void http_frontend::offer(descriptor socket, const listener& source, std::size_t thread,
                          std::size_t threads_left) {
    thread %= threads_.size();
    threads_[thread].context().post([=, this, &source, socket = std::move(socket)]() mutable {
        take(std::move(socket), source, thread, threads_left);
    });
}

void http_frontend::take(descriptor socket, const listener& source, std::size_t thread,
                         std::size_t threads_left) {
    if (io_thread& here = threads_[thread]; here.connections().make_room()) {
        here.adopt(std::move(socket), source);
    } else if (threads_left > 1) {
        offer(std::move(socket), source, thread + 1, threads_left - 1);
    } else {
        here.connections().refuse(std::move(socket), source.config().tls.has_value());
    }
}

}  // namespace sluice::detail
