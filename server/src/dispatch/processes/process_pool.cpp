#include "dispatch/processes/process_pool.hpp"

#include <algorithm>
#include <list>

#include "dispatch/processes/call_format.hpp"
#include "dispatch/processes/remote_stream.hpp"
#include "dispatch/processes/worker_call.hpp"

namespace sluice::detail {

namespace {

/// After a reload, a thread may serve a stream of another pool than its own.
thread_local std::shared_ptr<pooled_process> held_process;
constinit thread_local process_pool* pool_of_held = nullptr;

}  // namespace

process_pool::process_pool(process_setup given, const service& served, worker_host& host)
    : setup{std::move(given)},
      served{served},
      meter{setup, served},
      roster{setup.executor, setup.workers, served.processes, [this] { supervision.review_soon(); }},
      supervision{setup, served, host, roster, meter},
      host_{&host} {}

void process_pool::start() {
    meter.add_metrics();
    supervision.start();
    if (const std::string failure = roster.await_workers(); !failure.empty()) {
        throw std::runtime_error{failure};
    }
}

void process_pool::add_thread() {
    if (roster.add_thread()) {
        std::ignore = roster.await_workers();  // Or it would take the process of another thread.
    }
}

void process_pool::reserve() noexcept {
    held_process = roster.reserve();
    pool_of_held = this;
}

void process_pool::hold(pooled_process& wanted) {
    if (held_process.get() != &wanted) {
        release();
        roster.hold(wanted);
        held_process = wanted.shared_from_this();
        pool_of_held = this;
    }
}

void process_pool::release() noexcept {
    if (const std::shared_ptr<pooled_process> held = std::move(held_process)) {
        if (const auto finish_pull = std::move(held->finish_pull)) {
            finish_pull();
        }
        const bool has_ended = held->ended().stop_requested();
        pool_of_held->roster.give_back(
            *held, has_ended ? pooled_process::stage::leaving : pool_of_held->meter.judge(*held));
    }
}

bool process_pool::call(std::span<isolated_request> requests) {
    // Each of the others may have been killed too, and nobody has noticed yet.
    for (std::size_t tries_left = setup.workers + 1;; --tries_left) {
        if (!held_process) {
            held_process = roster.hold_for_job(meter.max_extras(), [requests] {
                return std::ranges::any_of(requests, [](const isolated_request& each) {
                    return !each.request->stop_token().stop_requested();
                });
            });
            pool_of_held = this;
        }
        try {
            return call_in(*held_process, requests);
        } catch (const worker_call::call_aborted& lost) {
            release();
            if (lost.may_have_begun || tries_left == 0) {
                for (const isolated_request& each : requests) {
                    each.surcharge(meter.start_time() / static_cast<async::duration::rep>(requests.size()));
                }
                throw;
            }
        }
    }
}

bool process_pool::call_in(pooled_process& process, std::span<isolated_request> requests) {
    const std::uint64_t first_number = process.last_call + 1;
    std::vector<packer> heads(requests.size());
    std::vector<call_limits> limits(requests.size());
    std::list<stop_relay> relays;
    for (std::size_t index = 0; index < requests.size(); ++index) {
        const isolated_request& each = requests[index];
        heads[index].bytes.reserve(512 + each.request->head.size());
        call_header{first_number + index, requests.size(), setup.pacing.pauses_inside()}.pack(heads[index]);
        pack_job(heads[index], *each.request, *each.matched);
        limits[index] = call_limits::of(each);
    }

    worker_call ongoing{*this, process, limits, requests.front().request->stored_job};
    if (std::shared_ptr<const std::string> latest = host_->reloaded_settings();
        latest != process.reloaded_settings) {
        ongoing.send({message_kind::settings, *latest});
        process.reloaded_settings = std::move(latest);
    }
    for (std::size_t index = 0; index < requests.size(); ++index) {
        const request_data& req = *requests[index].request;
        relays.emplace_back(supervision, process, ++process.last_call, req);
        ongoing.send({message_kind::job, heads[index].bytes, req.content.is_spilled() ? "" : req.body(),
                      req.content.file()});
    }

    bool was_clean = true;
    for (std::size_t index = 0; index < requests.size(); ++index) {
        isolated_request& each = requests[index];
        message reply = ongoing.receive();
        ongoing.guard([&] {
            unpacker in{reply.head};
            was_clean = in.flag();
            unpacked_answer unpacked = unpack_answer(in, reply, served.disk);
            unpack_records(in, each.request->context.times, served.metrics);
            each.answer = std::move(unpacked.answer);
            if (unpacked.kind == body_kind::pulled || unpacked.kind == body_kind::pushed) {
                remote_stream::open(*this, process, first_number + index, each, unpacked.kind,
                                    std::move(reply.file));
            }
        });
    }
    return was_clean;
}

}  // namespace sluice::detail
