#include "dispatch/body_pump.hpp"

#include <stdexcept>

#include <sluice/async/detail/resume_on.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

// After either of these, the connection gets to write and other connections get their turn.
constexpr std::size_t max_bytes_in_a_turn = 65'536;
constexpr std::chrono::microseconds longest_turn{250};

/// Unlike `schedule()`, it resumes through the task's context.
struct next_turn final : async::detail::operation {
    void await_resume() const noexcept {}
    void begin(async::io_context&) override { complete(); }
    void cancel() noexcept override {}
};

}  // namespace

body_pump::body_pump(exchange& owner, std::shared_ptr<body_source> source)
    : exchange_{&owner},
      source_{std::move(source)},
      endless_{owner.matched() ? owner.matched()->options.endless : std::nullopt},
      heartbeat_timer_{owner.loop(), [this] { send_heartbeat(); }} {}

task<> body_pump::run() {
    async::io_context& loop = exchange_->loop();
    const std::stop_token stop = co_await this_stop_token{};
    const bool sends_spans = source_->file() && encoder().sends_files();
    std::size_t in_this_turn = 0;
    bool has_used_a_turn = false;
    for (async::time_point turn_began = loop.refresh_now(); !stop.stop_requested();) {
        if (!encoder().has_room()) {
            co_await room_.wait();
            continue;
        }
        // An event is small and wanted at once, so only a flood of them is bulk work.
        if (!has_events() || std::exchange(has_used_a_turn, false)) {
            const bool has_waited = co_await bulk_queue::slice{exchange_->owner().bulk()};
            turn_began = has_waited ? loop.refresh_now() : turn_began;
        }
        task<std::optional<std::size_t>> sending = sends_spans ? send_next_span() : send_next_piece();
        const std::optional<std::size_t> size = co_await std::move(sending);
        if (!size) {
            co_return;
        }
        in_this_turn += *size + 1;
        if (in_this_turn >= max_bytes_in_a_turn || loop.refresh_now() - turn_began >= longest_turn) {
            has_used_a_turn = in_this_turn > *size + 1 || in_this_turn >= max_bytes_in_a_turn;
            co_await next_turn{};
            in_this_turn = 0;
            turn_began = loop.refresh_now();
        }
    }
    throw cancelled{};
}

task<std::optional<std::size_t>> body_pump::send_next_piece() {
    const route* const matched = exchange_->matched();
    const auto timeout = matched ? matched->options.chunk_timeout.value_or(std::chrono::milliseconds{})
                                 : std::chrono::milliseconds{};
    postpone_heartbeat();
    const async::time_point asked_at = asked_at_.emplace(exchange_->loop().recent_now());
    task<body_source::piece> next = timeout.count() > 0 ? next_within(timeout) : source_->next();
    body_source::piece piece = co_await std::move(next);
    co_await async::detail::resume_on{exchange_->loop()};
    if (exchange_->encoder()) {
        longest_wait_ = std::max(longest_wait_, exchange_->loop().recent_now() - asked_at);
        asked_at_.reset();
    }
    const std::size_t size = piece ? piece->size() : 0;
    sent_ += size;
    if (source_->length && (piece ? sent_ > *source_->length : sent_ < *source_->length)) {
        throw std::runtime_error{"the body is not as long as its head said"};
    }
    if (size > 4 * small_body_bytes) {
        exchange_->answer_room.on_large_piece(size, works_ahead());
    }
    if (size > 0) {
        encoder().send_piece(std::move(*piece));
    }
    co_return piece ? std::optional{size} : std::nullopt;
}

task<std::optional<std::size_t>> body_pump::send_next_span() {
    const std::optional<file_span> span = co_await source_->file()->load();
    if (!span) {
        co_return std::nullopt;
    }
    sent_ += span->length;
    encoder().send_file(*span);
    co_return span->length;
}

task<body_source::piece> body_pump::next_within(std::chrono::milliseconds timeout) {
    bool has_timed_out = false;
    const auto outside_queues = [this] {
        const async::time_point now = exchange_->loop().now();
        return now - exchange_->request.context.queued.until(now);
    };
    const async::time_point due = outside_queues() + timeout;
    async::timer timer{
        exchange_->loop(), [&] {
            if (const async::duration left = due - outside_queues(); left > async::duration{}) {
                timer.expire_after(std::max<async::duration>(left, std::chrono::milliseconds{10}));
                return;
            }
            has_timed_out = true;
            heartbeat_timer_.cancel();
            exchange_->sender.on_chunk_timeout();
        }};
    timer.expire_after(timeout);
    async::detail::outcome_of<body_source::piece> result;
    try {
        result.return_value(co_await source_->next());
    } catch (...) {
        result.error = std::current_exception();
    }
    co_await async::detail::resume_on{exchange_->loop()};
    if (has_timed_out) {
        throw cancelled{};
    }
    co_return result.take();
}

response_encoder& body_pump::encoder() const {
    if (!exchange_->encoder()) {
        throw cancelled{};
    }
    return *exchange_->encoder();
}

bool body_pump::is_stalled(async::time_point now) const noexcept {
    const std::chrono::seconds least{sent_ > 0 ? 1 : 5};
    return asked_at_ && now - *asked_at_ > std::max<async::duration>(10 * longest_wait_, least);
}

void body_pump::postpone_heartbeat() {
    if (has_events() && source_->heartbeat->interval.count() > 0) {
        heartbeat_timer_.expire_after(source_->heartbeat->interval);
    }
}

void body_pump::send_heartbeat() {
    if (exchange_->phase() == request_phase::sending && exchange_->encoder() && encoder().has_room()) {
        encoder().send_piece(std::string{body_source::heartbeat_options::text});
    }
    postpone_heartbeat();
}

}  // namespace sluice::detail
