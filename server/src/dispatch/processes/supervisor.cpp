#include "dispatch/processes/supervisor.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/io/detail/packing.hpp>

namespace sluice::detail {

namespace {

constexpr std::chrono::milliseconds first_start_pause{100};
constexpr std::chrono::seconds longest_start_pause{5};
/// For the destructors of its state.
constexpr std::chrono::seconds time_to_leave{1};
constexpr std::chrono::seconds life_of_unused_extra{10};

void queue_order(pooled_process& process, message_kind kind, const packer& head) {
    process.unsent_orders += async_link::encode({kind, head.bytes});
    process.has_orders.notify();
}

}  // namespace

supervisor::running::running(supervisor& owner)
    : loop{{owner.served_->log}},
      next_try{loop, [&owner] { owner.review(); }},
      extras_check{loop, [&owner] {
                       owner.checks_extras_ = false;
                       owner.roster_->drop_unused_extras();
                       owner.review();
                   }} {}

supervisor::supervisor(const process_setup& setup, const service& served, worker_host& host,
                       process_roster& roster, process_meter& meter)
    : setup_{&setup},
      served_{&served},
      host_{&host},
      roster_{&roster},
      meter_{&meter},
      start_timeout_{setup.settings.get("start_timeout_ms", std::chrono::milliseconds{300'000})} {}

supervisor::~supervisor() {
    close();
    if (running_ && running_->thread.is_started()) {
        running_->thread.join();
    }
}

void supervisor::close() noexcept {
    if (running_) {
        running_->loop.post([this] {
            is_closing_ = true;
            roster_->close();
            review();
        });
    }
}

void supervisor::start() {
    running_ = std::make_unique<running>(*this);
    review_soon();
    running_->thread.start("sluice-workers", thread_role::other, [this] {
        try {
            setup_->prepare_thread();
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the pool's threads log it
        }
        run_until_stopped(running_->loop);
    });
}

void supervisor::review_soon() {
    running_->loop.post([this] { review(); });
}

void supervisor::stop_call(pointer process, std::uint64_t number, stop_reason why) {
    running_->loop.post([process = std::move(process), number, why] {
        queue_order(*process, message_kind::stop,
                    packer{}.wide(number).number(static_cast<std::size_t>(why)));
    });
}

void supervisor::close_stream(pointer process, std::uint64_t number, bool may_be_killed) {
    running_->loop.post([process = std::move(process), number, may_be_killed] {
        ++process->unsent_closes;
        process->must_not_kill = process->must_not_kill || !may_be_killed;
        queue_order(*process, message_kind::close, packer{}.wide(number));
    });
}

void supervisor::review() {
    const process_roster::verdict due = roster_->review();
    for (const pointer& each : due.dismissed) {
        if (each->cause == exit_cause::memory) {
            served_->log.info(
                fmt::format("the worker process {} has grown to {} bytes, and is replaced "
                            "(executors.{}.max_worker_bytes)",
                            each->pid, each->bytes.load(), setup_->executor));
        }
        each->jobs.shut_down();
        each->time_limit->expire_after(each->bytes > 0 ? time_to_leave : async::duration{});
    }
    if (is_closing_ && tasks_ == 0) {
        running_->loop.stop();
    }
    if (due.has_extras && !std::exchange(checks_extras_, true)) {
        running_->extras_check.expire_after(life_of_unused_extra);
    }
    // While starts fail, one is tried at a time.
    for (std::size_t started = 0;
         started < due.missing && (failed_starts_ == 0 || started + due.starting == 0); ++started) {
        if (running_->loop.now() >= next_start_) {
            launch();
        }
    }
    if (due.missing > 0 && running_->loop.now() < next_start_) {
        running_->next_try.expire_at(next_start_);
    }
}

void supervisor::launch() {
    try {
        const std::string settings = host_->initial_settings();
        const std::shared_ptr<const std::string> reloaded = host_->reloaded_settings();
        const auto process = std::make_shared<pooled_process>(worker_config{
            host_->app_number(), setup_->executor, settings, reloaded ? *reloaded : std::string_view{}});
        process->reloaded_settings = reloaded;
        roster_->add(process);
        count(send_orders(process)).start_here(process->ended());
        count(supervise(process)).start_here(process->ended());
    } catch (const std::system_error& failure) {
        fail_start(failure.what());
    }
}

void supervisor::fail_start(const std::string& why) {
    const std::string text =
        fmt::format("a worker process of the executor '{}' cannot start: {}", setup_->executor, why);
    if (has_been_ready_) {  // Otherwise the start or the reload fails with it.
        served_->log.error(text);
    }
    next_start_ = running_->loop.now() +
                  std::min<async::duration>(first_start_pause * (1 << failed_starts_), longest_start_pause);
    failed_starts_ = std::min(failed_starts_ + 1, 16);
    roster_->on_failed_start(text);
}

task<> supervisor::count(task<> work) {
    ++tasks_;
    co_await std::move(work);
    --tasks_;
    review_soon();
}

task<> supervisor::supervise(pointer process) {
    const async::time_point began = running_->loop.now();
    const async::time_point began_for_app = host_->now();
    async::time_point ready_since = no_deadline;
    std::string failure;
    async::timer time_limit{running_->loop, [&] {
                                failure = fmt::format("it was not ready within executors.{}.start_timeout_ms",
                                                      setup_->executor);
                                process->end();
                            }};
    process->time_limit = &time_limit;
    if (start_timeout_.count() > 0) {
        time_limit.expire_at(deadline_after(began, start_timeout_));
    }
    try {
        async_link link{running_->loop, std::move(process->questions)};
        const message first = co_await link.receive();
        failure = first.kind == message_kind::ready ? meter_->on_ready(*process, host_->now() - began_for_app)
                                                    : first.head;
        if (first.kind == message_kind::ready && failure.empty()) {
            ready_since = running_->loop.now();
            on_ready(*process);
            co_await reply_to_questions(link);
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has ended, and `end` says how
    }

    const std::string& ending = process->end();
    const bool was_ready = ready_since != no_deadline;
    if (!was_ready && !is_closing_) {
        fail_start(failure.empty() ? fmt::format("it {} before it had called app::run or app::start", ending)
                                   : failure);
    }
    meter_->on_end(*process, was_ready);
    if (roster_->remove(*process) && was_ready) {
        served_->log.warn(fmt::format("the worker process {} of the executor '{}' {} between jobs",
                                      process->pid, setup_->executor, ending));
        next_start_ = std::max(next_start_, ready_since + first_start_pause);
    }
}

void supervisor::on_ready(pooled_process& process) {
    if (!is_closing_) {
        process.time_limit->cancel();
    }
    has_been_ready_ = true;
    failed_starts_ = 0;
    roster_->on_ready(process);
    review_soon();
}

task<> supervisor::reply_to_questions(async_link& link) {
    for (;;) {
        const message question = co_await link.receive();
        std::string reply;
        task<> replying = served_->disk.run([&] { reply = host_->reply_to(question.head); });
        co_await std::move(replying);
        reply = async_link::encode({message_kind::question, reply});
        co_await link.send(reply);
    }
}

bool supervisor::kill_if_blocked(pooled_process& process, std::size_t closed_streams) {
    if (process.must_not_kill || !roster_->retire_if_unused(process, closed_streams)) {
        return false;
    }
    served_->log.error(fmt::format(
        "the worker process {} was killed: the producer of a stream has blocked it", process.pid));
    process.cause = exit_cause::unwanted;
    process.end();
    return true;
}

task<> supervisor::send_orders(pointer process) {
    try {
        async_link link{running_->loop, std::move(process->orders)};
        for (;;) {
            co_await process->has_orders.wait();
            const std::string orders = std::exchange(process->unsent_orders, {});
            std::size_t unconfirmed = std::exchange(process->unsent_closes, 0);
            async::timer patience{running_->loop, [&] {
                                      if (!kill_if_blocked(*process, unconfirmed + process->unsent_closes)) {
                                          patience.expire_after(time_to_leave);
                                      }
                                  }};
            if (unconfirmed > 0 && !std::exchange(process->must_not_kill, false)) {
                patience.expire_after(time_to_leave);
            }
            co_await link.send(orders);
            for (; unconfirmed > 0; --unconfirmed) {
                co_await link.receive();
                roster_->close_stream(*process);
                review_soon();
            }
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the process has ended, or now does
    }
}

}  // namespace sluice::detail
