#include "dispatch/processes/remote_stream.hpp"

#include <fmt/format.h>

#include <sluice/executor/detail/step.hpp>

#include "http/chunk_pipe.hpp"
#include "http/response_access.hpp"

namespace sluice::detail {

void remote_stream::open(process_pool& pool, pooled_process& process, std::uint64_t number,
                         isolated_request& asked, body_kind kind, descriptor socket) {
    auto stream = std::make_shared<remote_stream>(pool, process, number, asked, std::move(socket));
    body_source& source = *response_access::source(asked.answer);
    if (kind == body_kind::pulled) {
        source.content = body_source::plain_producer{[stream = std::move(stream)] { return stream->pull(); }};
    } else {
        source.content =
            body_source::async_producer{[stream = std::move(stream)] { return stream->receive(); }};
    }
}

remote_stream::remote_stream(process_pool& pool, pooled_process& process, std::uint64_t number,
                             const isolated_request& asked, descriptor socket)
    : backend_{asked.backend},
      pool_{&pool},
      process_{process.shared_from_this()},
      number_{number},
      request_{asked.request},
      runner_{asked.runner},
      chunk_timeout_{asked.matched->options.chunk_timeout.value_or(std::chrono::milliseconds{})},
      limits_{call_limits::of(asked)},
      relay_{pool.supervision, process, number, *asked.request},
      socket_{std::move(socket)} {
    pool.roster.open_stream(process);
}

remote_stream::~remote_stream() {
    pool_->supervision.close_stream(process_, number_,
                                    limits_.is_killed_when_unwanted || chunk_timeout_ > async::duration{});
}

body_source::piece remote_stream::pull() {
    for (;;) {
        message next = next_from_thread();
        if (next.kind == message_kind::piece) {
            chunk_pipe::on_relayed_chunk(unpacker{next.head}.flag());
            return std::move(next.body);
        }
        if (!goes_on_after(next)) {
            return std::nullopt;
        }
    }
}

message remote_stream::next_from_thread() {
    pool_->hold(*process_);
    if (received_.empty() && !lost_) {
        read_next();
    }
    if (is_pulling_ && !process_->finish_pull) {
        process_->finish_pull = [self = shared_from_this()] {
            while (self->is_pulling_) {
                self->read_next();
            }
        };
    }
    std::optional<message> next;
    if (!received_.empty()) {
        next = std::move(received_.front());
        received_.pop_front();
    }
    const std::exception_ptr lost = lost_;
    if (worker_processes::of_this_thread != pool_) {  // A reload has replaced the backend.
        pool_->release();
    }
    if (!next) {
        std::rethrow_exception(lost);
    }
    return std::move(*next);
}

void remote_stream::read_next() noexcept {
    try {
        limits_.deadline = deadline_after(async::now(limits_.clock), chunk_timeout_);
        worker_call ongoing{*pool_, *process_, {&limits_, 1}};
        ongoing.own_streams = 1;
        if (!std::exchange(is_pulling_, true)) {
            const bool keeps_process = worker_processes::of_this_thread == pool_;
            packer head;
            call_header{number_, keeps_process ? chunk_pipe::max_unread_chunks : 1,
                        pool_->setup.pacing.pauses_inside()}
                .pack(head);
            ongoing.send({message_kind::pull, head.bytes});
        }
        is_pulling_ = received_.emplace_back(ongoing.receive()).kind == message_kind::piece;
    } catch (...) {
        lost_ = std::current_exception();
        is_pulling_ = false;
    }
}

task<message> remote_stream::next_from_loop() {
    try {
        if (!link_) {
            const std::string go = async_link::encode({message_kind::pull});
            co_await link_.emplace(async::io_context::current(), std::move(socket_)).send(go);
        }
        co_return co_await link_->receive();
    } catch (const cancelled&) {
        throw;
    } catch (const std::runtime_error&) {
        throw worker_lost{fmt::format("the worker process {} has ended", process_->pid)};
    }
}

task<body_source::piece> remote_stream::receive() {
    const auto run_step = [this](const std::stop_token&) { std::ignore = goes_on_after(next_from_thread()); };
    message next = co_await next_from_loop();
    while (next.kind == message_kind::turn) {
        task<> running = await_own_step(*runner_, identity_of(run_step), run_step);
        co_await std::move(running);
        next = co_await next_from_loop();
    }
    if (next.kind == message_kind::piece) {
        co_return std::move(next.body);
    }
    std::ignore = goes_on_after(next);
    co_return std::nullopt;
}

bool remote_stream::goes_on_after(const message& last) const {
    unpacker in{last.head};
    unpack_records(in, request_->context.times, pool_->served.metrics);
    if (last.kind == message_kind::failure) {
        in.flag() ? throw cancelled{} : throw std::runtime_error{last.body};
    }
    return last.kind == message_kind::rest;
}

}  // namespace sluice::detail
