#include "websocket/websocket_tunnel.hpp"

#include <sluice/executor/executor.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// How long the client has to answer a close frame, and the handler to process its last messages.
constexpr std::chrono::seconds closing_time{5};
constexpr std::size_t max_unread_pongs = 4096;
/// Each takes a fraction of a millisecond, as a byte can inflate to a thousand.
constexpr std::size_t inflated_at_a_time = 256;
constexpr std::size_t deflated_at_a_time = 8192;

/// A period of zero never ends.
async::time_point end_of_period(async::time_point start, std::chrono::milliseconds period) {
    constexpr async::time_point never = async::time_point::max();
    const auto most =
        std::chrono::floor<std::chrono::milliseconds>(never - std::max(start, async::time_point{}));
    return period.count() > 0 && period < most ? start + period : never;
}

}  // namespace

websocket_tunnel::websocket_tunnel(const websocket_options& options, std::string subprotocol,
                                   websocket::handler talk)
    : options_{.max_message = options.max_message,
               .max_queue = options.max_queue,
               .ping_interval = options.ping_interval,
               .idle_timeout = options.idle_timeout,
               .compress = options.compress},
      subprotocol_{std::move(subprotocol)},
      handler_{std::move(talk)} {}

task<> websocket_tunnel::open(exchange& served, response& answer) {
    async::io_context& origin = served.loop();
    response_encoder& encoder = *served.encoder();
    served_ = &served;
    origin_ = &origin;
    encoder_ = &encoder;
    link_ = std::make_shared<websocket_link>(origin, encoder, options_.max_queue, std::move(subprotocol_));
    timer_.emplace(origin, [this] { on_timer(); });
    codec_.emplace(origin.asio(), options_).accept(served.request, answer);
    last_received_ = last_ping_ = origin.recent_now();
    watch_silence();
    return run_handler();
}

task<> websocket_tunnel::run_handler() {
    try {
        websocket_session session{link_};
        co_await handler_(std::move(session));
        link_->leave(websocket_close::normal);
    } catch (const overloaded&) {
        link_->leave(websocket_close::try_later);
    } catch (...) {
        link_->leave(websocket_close::internal_error);
        throw;
    }
}

void websocket_tunnel::advance(std::string_view& input, bool input_ended) {
    for (task<>& work : link_->take_tasks()) {
        served_->sender.start_tunnel_task(std::move(work));
    }
    write_queued();
    read(input, input_ended);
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

void websocket_tunnel::write_queued() {
    const std::optional<websocket_close> closed = link_->closed();
    if (!closing_ && (closed || encoder_->has_room()) && write_taken()) {
        taken_ = link_->take_unsent();
        closing_ = write_taken() && closed;
        if (closing_ && closed->code != websocket_close::lost) {
            codec_->close(*closed);
        }
    }
    flush();
}

/// False if some of the messages are left for a later turn.
bool websocket_tunnel::write_taken() {
    for (std::size_t work = 0; written_messages_ < taken_.size();) {
        const websocket_message& message = taken_[written_messages_];
        const std::string_view rest = std::string_view{message.data()}.substr(written_bytes_);
        const std::string_view part = codec_->compresses() ? rest.substr(0, deflated_at_a_time) : rest;
        work += part.size() + sizeof message;
        if (codec_->compresses() && work > deflated_at_a_time / 4 && !may_do_bulk_work()) {
            return false;
        }
        const bool is_last = part.size() == rest.size();
        codec_->write(part, message.is_binary(), is_last);
        written_bytes_ = is_last ? 0 : written_bytes_ + part.size();
        written_messages_ += is_last ? 1 : 0;
    }
    taken_ = std::vector<websocket_message>{};
    written_messages_ = 0;
    return true;
}

/// Leaves some of `input` without giving a message only if it has to wait for its turn, or the client has
/// closed.
std::optional<websocket_message> websocket_tunnel::read_message(std::string_view& input) {
    if (!codec_->compresses()) {
        return codec_->read(input);
    }
    for (;;) {
        if (codec_->partial_bytes() > deflated_at_a_time && !input.empty() && !may_do_bulk_work()) {
            return std::nullopt;
        }
        std::string_view slice = input.substr(0, inflated_at_a_time);
        const std::size_t offered = slice.size();
        std::optional<websocket_message> message = codec_->read(slice);
        input.remove_prefix(offered - slice.size());
        if (message || input.empty() || codec_->ending()) {
            return message;
        }
    }
}

void websocket_tunnel::read(std::string_view& input, bool input_ended) {
    const std::size_t offered = input.size();
    while (listening_ && !must_pause_reading()) {
        std::optional<websocket_message> message = read_message(input);
        unread_pongs_ += flush();
        if (!message) {
            if (codec_->ending() && codec_->is_at_fault()) {
                encoder_->log_close(
                    "the WebSocket client has broken the protocol, or sent too large a message");
            }
            if (codec_->ending() || (input_ended && input.empty())) {
                stop_listening(codec_->ending().value_or(websocket_close{.code = websocket_close::lost}));
            }
            break;
        }
        if (const std::size_t weight = websocket_link::weight(*message);
            !link_->deliver(std::move(*message))) {
            discarded_ += weight;
            listening_ = discarded_ < websocket_link::max_unreceived;
        }
    }
    if (input.size() < offered) {
        last_received_ = origin_->recent_now();
        count_partial();
    }
    if (!listening_) {
        input = {};
    }
}

void websocket_tunnel::count_partial() {
    const std::size_t size = codec_->partial_bytes();
    if (size == std::exchange(partial_bytes_, size)) {
        return;
    }
    const request_data& request = served_->request;
    const bool fits =
        partial_share_.resize(size, request.totals->messages, request.bounds->total_message_bytes);
    if (!fits && size > 2 * small_body_bytes && request.totals->messages > size) {
        give_up({.code = websocket_close::try_later,
                 .reason = "too many large messages are arriving (limits.total_message_bytes)"});
        return;
    }
    const bool was_watched = next_partial_check_ != async::time_point::max();
    next_partial_check_ =
        size > small_body_bytes / 2 ? last_received_ + max_stall_in_shortage : async::time_point::max();
    if (!was_watched && size > small_body_bytes / 2 && !counting_down_) {
        watch_silence();
    }
}

void websocket_tunnel::give_up(websocket_close why) {
    encoder_->log_close(why.reason);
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
    codec_->drop_partial();
    partial_share_.clear();
    next_partial_check_ = async::time_point::max();
    link_->close(std::move(why));
}

/// Returns how many bytes the codec had for the client.
std::size_t websocket_tunnel::flush() {
    std::string output = codec_->take_output();
    const std::size_t size = output.size();
    if (size > 0) {
        encoder_->send_piece(std::move(output));
    }
    return size;
}

void websocket_tunnel::continue_close() {
    start_countdown();
    served_->on_half_close();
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
        timer_->expire_at(next);
    }
}

void websocket_tunnel::start_countdown() {
    if (!std::exchange(counting_down_, true)) {
        timer_->expire_after(closing_time);
    }
}

void websocket_tunnel::on_timer() {
    const async::time_point now = origin_->now();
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
               is_running_out(served_->request.totals->messages,
                              served_->request.bounds->total_message_bytes)) {
        give_up({.code = websocket_close::try_later,
                 .reason = "a message has stalled, and memory is short (limits.total_message_bytes)"});
    } else {
        if (now >= next_partial_check_) {
            next_partial_check_ = now + max_stall_in_shortage;
        }
        if (ping_is_due) {
            codec_->ping();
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
    link_->detach();
}

}  // namespace sluice::detail
