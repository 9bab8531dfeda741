#include "dispatch/processes/job_server.hpp"

#include <sys/socket.h>

#include <sluice/async/detail/resume_on.hpp>

#include "http/chunk_pipe.hpp"
#include "http/file_reader.hpp"

namespace sluice::detail {

namespace {

/// The server keeps sluice's other metrics itself.
bool is_counted_by_workers(std::string_view metric) {
    return !metric.starts_with("sluice_") || metric.starts_with("sluice_upstream_");
}

body_kind kind_of_body(body_source* source) noexcept {
    if (!source) {
        return body_kind::whole;
    }
    if (source->file()) {
        return body_kind::file;
    }
    return source->plain() ? body_kind::pulled : body_kind::pushed;
}

}  // namespace

job_server::job_server(const service& served, async::io_context& loop, blocking_link jobs,
                       stored_job_signals& signals, settings_taker take_settings)
    : served_{&served},
      loop_{&loop},
      jobs_{std::move(jobs)},
      signals_{&signals},
      take_settings_{std::move(take_settings)} {}

void job_server::serve(executor& own, const async::unique_function<void()>& on_ready) {
    metrics_ = std::make_unique<metric_changes>(served_->metrics, is_counted_by_workers);
    try {
        for (on_ready();;) {
            message next = jobs_.receive();
            if (next.kind == message_kind::job) {
                run_jobs(std::move(next), own);
            } else if (next.kind == message_kind::pull) {
                unpacker in{next.head};
                pull(call_header::unpack(in), own);
            } else {
                take_settings_(next.head);
            }
        }
    } catch (const link_closed&) {  // NOLINT(bugprone-empty-catch): that is how it is dismissed
    }
}

void job_server::run_jobs(message first, executor& own) {
    std::vector<call_pointer> calls{add(std::move(first))};
    const call_header header = calls.front()->header;
    while (calls.size() < header.count) {
        calls.push_back(add(jobs_.receive()));
    }
    bool was_clean = true;
    {
        const job_interrupter::scope paced{interrupted(header.pauses)};
        std::vector<batch_member*> batch;
        for (const call_pointer& each : calls) {
            if (!each->answer()) {
                each->function ? batch.push_back(each.get()) : each->run(own);
            }
        }
        was_clean = batch.empty() || run_batch(batch, served_->log);
    }
    for (const call_pointer& each : calls) {
        send_answer(each, was_clean);
    }
}

void job_server::send_answer(const call_pointer& call, bool was_clean) {
    response& answer = call->answer().value();
    body_source* const source = response_access::source(answer).get();
    const body_kind kind = kind_of_body(source);
    packer head;
    head.bytes.reserve(256);
    const std::string body = pack_answer(head.flag(was_clean), answer, kind);
    pack_records(head, call->times(), *metrics_);
    if (kind != body_kind::pushed) {
        jobs_.send({message_kind::answer, head.bytes, body,
                    kind == body_kind::file ? source->file()->unread().file.get() : nullptr});
        if (kind != body_kind::pulled) {
            remove(call->header.number);
        }
        return;
    }
    call->use_loop();
    auto [own_end, servers_end] = make_socket_pair();
    const int run_ahead = chunk_pipe::max_unread_bytes / 2;  // The kernel doubles it.
    ::setsockopt(own_end.get(), SOL_SOCKET, SO_SNDBUF, &run_ahead, sizeof run_ahead);
    loop_->post([this, call, socket = std::move(own_end)]() mutable {
        call->start_on_loop(push_pieces(call, std::move(socket)));
    });
    jobs_.send({message_kind::answer, head.bytes, body, &servers_end});
}

void job_server::pull(const call_header& header, executor& own) {
    const call_pointer call = find(header.number);
    if (!call->steps) {
        make_pieces(call, header, own);
        return;
    }
    {
        const job_interrupter::scope paced{interrupted(header.pauses)};
        call->run_step();
    }
    timeline none;  // The loop may be adding to the call's.
    jobs_.send({message_kind::rest, last_message(none, message_kind::rest, nullptr).head});
}

/// Each is sent as soon as it is made, as the next may take long.
void job_server::make_pieces(const call_pointer& call, const call_header& header, executor& own) {
    const auto slice_end = std::chrono::steady_clock::now() + chunk_pipe::time_slice;
    message_kind ending = message_kind::rest;
    std::exception_ptr failure;
    bool is_last = false;
    for (std::size_t count = 1, bytes = 0; !is_last; ++count) {
        body_source::piece piece;
        try {
            const job_interrupter::scope paced{interrupted(header.pauses)};
            piece = call->produce(own);
        } catch (...) {
            failure = std::current_exception();
        }
        if (!piece) {
            ending = message_kind::end;
            break;
        }
        bytes += piece->size();
        is_last = count >= header.count || bytes >= chunk_pipe::max_unread_bytes ||
                  std::chrono::steady_clock::now() >= slice_end;
        packer head;
        head.flag(is_last);
        jobs_.send({message_kind::piece, head.bytes, *piece});
    }
    const message last = last_message(call->times(), ending, failure);
    jobs_.send({last.kind, last.head, last.body});
}

task<> job_server::push_pieces(call_pointer call, descriptor socket) {
    try {
        async_link link{*loop_, std::move(socket)};
        co_await link.receive();  // A response to HEAD needs no pieces.
        const std::string wants_worker = async_link::encode({message_kind::turn});
        for (bool goes_on = true; goes_on;) {
            const auto next = std::make_shared<std::optional<message>>();
            call->start_on_loop(await_piece(call, next));
            while (!*next) {
                if (call->steps->take_new()) {
                    co_await link.send(wants_worker);
                } else {
                    co_await call->steps->changed.wait();
                }
            }
            const message& made = next->value();
            goes_on = made.kind == message_kind::piece;
            const std::string encoded = async_link::encode({made.kind, made.head, made.body});
            co_await link.send(encoded);
        }
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the server has closed the stream
    }
}

task<> job_server::await_piece(call_pointer call, std::shared_ptr<std::optional<message>> into) {
    body_source::piece piece;
    std::exception_ptr failure;
    try {
        piece = co_await response_access::source(call->answer().value())->next();
    } catch (...) {
        failure = std::current_exception();
    }
    co_await async::detail::resume_on{*loop_};
    *into = piece ? message{message_kind::piece, {}, std::move(*piece)}
                  : last_message(call->times(), message_kind::end, failure);
    call->steps->changed.notify();
}

message job_server::last_message(timeline& times, message_kind kind, const std::exception_ptr& failure) {
    packer head;
    pack_records(head, times, *metrics_);
    if (!failure) {
        return {kind, std::move(head.bytes)};
    }
    try {
        std::rethrow_exception(failure);
    } catch (const cancelled&) {
        head.flag(true);
    } catch (...) {
        head.flag(false);
    }
    return {message_kind::failure, std::move(head.bytes), async::detail::describe(failure)};
}

task<> job_server::follow_orders(descriptor orders) {
    async_link link{*loop_, std::move(orders)};
    const std::string confirmation = async_link::encode({message_kind::close});
    for (;;) {
        const message order = co_await link.receive();
        unpacker in{order.head};
        const std::uint64_t number = in.wide();
        if (order.kind == message_kind::stop) {
            stop(number, static_cast<stop_reason>(in.number()));
            continue;
        }
        if (const call_pointer closed = remove(number)) {
            closed->stop(stop_reason::none);
        }
        co_await link.send(confirmation);
    }
}

job_server::call_pointer job_server::add(message job) {
    auto call = std::make_shared<served_call>(std::move(job), *served_, *loop_, *signals_);
    const std::scoped_lock lock{mutex_};
    last_number_ = call->header.number;
    calls_.emplace(last_number_, call);
    if (const auto early = early_stops_.extract(last_number_)) {
        call->stop(early.mapped());
    }
    return call;
}

job_server::call_pointer job_server::find(std::uint64_t number) {
    const std::scoped_lock lock{mutex_};
    return calls_.at(number);
}

job_server::call_pointer job_server::remove(std::uint64_t number) {
    const std::scoped_lock lock{mutex_};
    const auto found = calls_.extract(number);
    return found ? std::move(found.mapped()) : nullptr;
}

void job_server::stop(std::uint64_t number, stop_reason why) {
    std::unique_lock lock{mutex_};
    if (number > last_number_) {
        early_stops_.emplace(number, why);
    } else if (const auto found = calls_.find(number); found != calls_.end()) {
        const call_pointer call = found->second;
        lock.unlock();
        call->stop(why);
    }
}

job_interrupter::target* job_server::interrupted(bool pauses) {
    if (pauses && !interrupter_) {
        interrupter_ = std::make_shared<job_interrupter>(safe_clock_of_this_kernel());
    }
    if (interrupter_ && pauses != interrupter_->is_on()) {
        pauses ? interrupter_->turn_on() : interrupter_->turn_off();
        interrupter_->add_this_thread();
    }
    return pauses ? this : nullptr;
}

}  // namespace sluice::detail
