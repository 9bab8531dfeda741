#include "protocols/websocket/websocket_tunnel.hpp"

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/executor/executor.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// How long the client has to answer a close frame, and the handler to process its last messages.
constexpr std::chrono::seconds closing_time{5};
constexpr std::size_t max_unread_pongs = 4096;
/// Beyond this much in one turn, reading or compressing is bulk work. A byte that zlib handles counts as
/// many.
constexpr std::size_t free_work_bytes = 65'536;
constexpr std::size_t zlib_work_factor = 32;

/// A period of zero never ends.
async::time_point end_of_period(async::time_point start, std::chrono::milliseconds period) {
    constexpr async::time_point never = async::time_point::max();
    const auto most =
        std::chrono::floor<std::chrono::milliseconds>(never - std::max(start, async::time_point{}));
    return period.count() > 0 && period < most ? start + period : never;
}

task<> answer_each_message(websocket_session session, const message_handler& answer, const route* matched) {
    const std::stop_token own_stop = co_await this_stop_token{};
    for (;;) {
        std::optional<websocket_message> message = co_await session.receive();
        if (!message) {
            co_return;
        }
        const auto call = [&](const std::stop_token& stop) { return answer(std::move(*message), stop); };
        std::optional<websocket_message> reply;
        if (matched && matched->executor) {
            reply = co_await matched->executor->run(call);
        } else {
            reply = call(own_stop);
        }
        try {
            if (reply) {
                co_await session.send(std::move(*reply));
            }
        } catch (const cancelled&) {
            continue;  // What came before the close is still handled.
        }
    }
}

}  // namespace

websocket_tunnel::websocket_tunnel(const websocket_options& options, std::string subprotocol,
                                   const std::optional<deflate_terms>& compression, websocket_handler talk)
    : options_{.max_message = options.max_message,
               .max_queue = options.max_queue,
               .ping_interval = options.ping_interval,
               .idle_timeout = options.idle_timeout,
               .compress = options.compress},
      subprotocol_{std::move(subprotocol)},
      handler_{std::move(talk)},
      reader_{options.max_message, compression.has_value()},
      writer_{compression} {}

task<> websocket_tunnel::open(exchange& served) {
    async::io_context& origin = served.loop();
    response_encoder& encoder = *served.encoder();
    served_ = &served;

    encoder_ = &encoder;
    link_ = std::make_shared<websocket_link>(origin, encoder, options_.max_queue, std::move(subprotocol_));
    timer_.emplace(origin, [this] { on_timer(); });
    last_received_ = last_ping_ = served.owner().client_clock().now();
    watch_silence();
    return run_handler();
}

task<> websocket_tunnel::run_handler() {
    bool is_refused = false;
    try {
        websocket_session session{link_};
        const auto* const each = std::get_if<message_handler>(&handler_);
        task<> talk = each ? answer_each_message(std::move(session), *each, served_->matched())
                           : std::get<websocket::handler>(handler_)(std::move(session));
        co_await std::move(talk);
        link_->leave(websocket_close::normal);
    } catch (const overloaded&) {
        link_->leave(websocket_close::try_later);
        is_refused = true;
    } catch (...) {
        link_->leave(websocket_close::internal_error);
        throw;
    }
    if (is_refused) {
        co_await async::detail::resume_on{served_->loop()};
        served_->sender.record_break();
    }
}

void websocket_tunnel::advance(std::string_view& input, bool input_ended, output_queue& output) {
    for (task<>& work : link_->take_tasks()) {
        served_->sender.start_tunnel_task(std::move(work));
    }
    if (std::exchange(must_ping_, false) && !closing_) {
        frame_writer::write_control(opcode::ping, {}, output);
    }
    read(input, input_ended, output);
    write_queued(output);
    count_queues();
    if (input_ended) {
        start_countdown();
    }
    if (closing_ || out_of_time_) {
        continue_close();
    }
}

/// If not, `advance` is called again when it may.
bool websocket_tunnel::may_do_bulk_work() {
    bulk_queue& bulk = served_->owner().bulk();
    if (bulk.has_time()) {
        return true;
    }
    bulk.post(*this);
    return false;
}

void websocket_tunnel::write_queued(output_queue& output) {
    const websocket_close* const closed = link_->closed();
    if (closing_ || (!closed && !encoder_->has_room()) || !write_taken(output)) {
        return;
    }
    closing_ = link_->take_unsent(taken_) && write_taken(output) && closed;
    if (closing_ && client_closed_first_) {
        const bool has_code = closed->code != websocket_close::no_code;
        frame_writer::write_close({.code = has_code ? closed->code : websocket_close::normal}, output);
    } else if (closing_ && closed->code != websocket_close::lost) {
        frame_writer::write_close(*closed, output);
    }
}

/// False if some of the messages are left for a later turn.
bool websocket_tunnel::write_taken(output_queue& output) {
    for (std::size_t work = 0; written_messages_ < taken_.size();) {
        outgoing_message& message = taken_[written_messages_];
        work += writer_.compresses() ? zlib_work_factor * websocket_link::weight(payload_of(message)) : 0;
        if (work > free_work_bytes && !may_do_bulk_work()) {
            return false;
        }
        written_messages_ += writer_.write_some(message, output) ? 1 : 0;
    }
    constexpr std::size_t max_spare_places = 2;
    taken_.clear();
    if (taken_.capacity() > max_spare_places) {
        taken_.shrink_to_fit();
    }
    written_messages_ = 0;
    return true;
}

void websocket_tunnel::read(std::string_view& input, bool input_ended, output_queue& output) {
    const std::size_t offered = input.size();
    for (std::size_t work = 0; listening_ && !input.empty() && !must_pause_reading() &&
                               (work <= free_work_bytes || may_do_bulk_work());) {
        work += read_some(input, output);
    }
    if (listening_ && input_ended && input.empty()) {
        stop_listening({.code = websocket_close::lost});
    }
    if (input.size() < offered) {
        last_received_ = served_->owner().client_clock().now();
        count_partial();
    }
    if (!listening_) {
        input = {};
    }
}

std::size_t websocket_tunnel::read_some(std::string_view& input, output_queue& output) {
    constexpr std::size_t work_for_a_frame = 256;
    const std::size_t held = reader_.partial_bytes();
    const frame_reader::event event = reader_.read(input);
    const std::size_t work =
        work_for_a_frame + (reader_.is_inflating() ? zlib_work_factor * (reader_.partial_bytes() - held) : 0);
    if (event == frame_reader::event::message) {
        const std::size_t size = reader_.partial_bytes();
        if (!link_->deliver(reader_.take_message())) {
            discarded_ += size + work_for_a_frame;
            listening_ = discarded_ < websocket_link::max_unreceived;
        }
    } else if (event == frame_reader::event::ping && !closing_) {
        frame_writer::write_control(opcode::pong, reader_.control_payload(), output);
        unread_pongs_ += 2 + reader_.control_payload().size();
    } else if (event == frame_reader::event::close) {
        client_closed_first_ = !link_->closed();
        stop_listening(reader_.ending());
    } else if (event == frame_reader::event::fault) {
        encoder_->log_close(close_cause::bad_input,
                            "the WebSocket client has broken the protocol, or sent too large a message");
        stop_listening(reader_.ending());
    }
    return work;
}

void websocket_tunnel::count_partial() {
    const std::size_t size = reader_.partial_bytes();
    if (size == std::exchange(partial_bytes_, size)) {
        return;
    }
    memory_shortage lack = memory_shortage::none;
    if (size > 2 * small_body_bytes) {
        partial_share_.clear();
        lack = served_->shortage_for(memory_use::messages, size);
    }
    partial_share_.resize(size, memory_use::messages, *served_);
    if (lack != memory_shortage::none) {
        give_up({.code = websocket_close::try_later,
                 .reason = lack == memory_shortage::cap
                               ? "too many large messages are arriving (limits.total_message_bytes)"
                               : "there is no memory for the message (limits.memory_bytes)"});
        return;
    }
    const bool was_watched = next_partial_check_ != async::time_point::max();
    next_partial_check_ =
        size > small_body_bytes / 2 ? last_received_ + max_stall_in_shortage : async::time_point::max();
    if (!was_watched && size > small_body_bytes / 2 && !counting_down_) {
        watch_silence();
    }
}

void websocket_tunnel::count_queues() noexcept {
    constexpr std::size_t zlib_bytes = 73'728;
    if (taken_.empty()) {
        taken_bytes_ = 0;
    } else if (taken_bytes_ == 0) {
        for (const outgoing_message& each : taken_) {
            taken_bytes_ += websocket_link::weight(payload_of(each));
        }
    }
    const std::size_t queued = taken_bytes_ + link_->bytes_held();
    queue_share_.resize(sizeof(*this) + sizeof(websocket_link) + (writer_.compresses() ? zlib_bytes : 0) +
                            (queued > byte_reservation::uncounted ? queued : 0),
                        memory_use::connections, *served_);
}

void websocket_tunnel::give_up(websocket_close why) {
    encoder_->log_close(why.code == websocket_close::try_later ? close_cause::memory : close_cause::idle,
                        why.reason);
    stop_listening(std::move(why));
}

bool websocket_tunnel::must_pause_reading() {
    if (encoder_->has_room()) {
        unread_pongs_ = 0;
    }
    return unread_pongs_ >= max_unread_pongs || link_->is_backed_up();
}

void websocket_tunnel::stop_listening(websocket_close why) {
    listening_ = false;
    reader_.drop_partial();
    partial_share_.clear();
    next_partial_check_ = async::time_point::max();
    link_->close(std::move(why));
}

void websocket_tunnel::continue_close() {
    start_countdown();
    if (std::holds_alternative<websocket::handler>(handler_)) {
        served_->on_half_close();
    }
    if (!link_->handler_is_busy()) {
        served_->stop(stop_event::tunnel_closed);
    }
    if (out_of_time_ || (!listening_ && link_->handler_has_left())) {
        encoder_->end_stream(true);
    }
}

void websocket_tunnel::watch_silence() {
    const async::time_point next =
        std::min({end_of_period(std::max(last_received_, last_ping_), options_.ping_interval),
                  end_of_period(last_received_, options_.idle_timeout), next_partial_check_});
    if (next != async::time_point::max()) {
        timer_->expire_at(served_->owner().client_clock().to_loop_time(next));
    }
}

void websocket_tunnel::start_countdown() {
    if (!std::exchange(counting_down_, true)) {
        timer_->expire_after(closing_time);
    }
}

void websocket_tunnel::on_timer() {
    const async::time_point now = served_->owner().client_clock().now();
    const bool ping_is_due =
        now >= end_of_period(std::max(last_received_, last_ping_), options_.ping_interval);
    if (link_->is_backed_up()) {
        last_received_ = now;  // The server has paused reading, so the client is not idle.
    }
    if (counting_down_) {
        out_of_time_ = true;
    } else if (now >= end_of_period(last_received_, options_.idle_timeout)) {
        give_up({.code = websocket_close::going_away, .reason = "the client has been silent for too long"});
    } else if (now >= next_partial_check_ && !link_->is_backed_up() &&
               served_->budget().is_running_out(memory_use::messages)) {
        give_up({.code = websocket_close::try_later,
                 .reason = "a message has stalled, and memory is short (limits.memory_bytes, "
                           "limits.total_message_bytes)"});
    } else {
        if (now >= next_partial_check_) {
            next_partial_check_ = now + max_stall_in_shortage;
        }
        if (ping_is_due) {
            must_ping_ = true;
            last_ping_ = now;
        }
        watch_silence();
    }
    encoder_->wake_tunnel();  // May destroy `*this`.
}

void websocket_tunnel::on_server_stop() noexcept {
    link_->close({.code = websocket_close::going_away, .reason = "the server is stopping"});
}

void websocket_tunnel::on_detach() noexcept {
    timer_->cancel();
    unlink();
    partial_share_.clear();
    queue_share_.clear();
    link_->detach(*served_);
}

}  // namespace sluice::detail
