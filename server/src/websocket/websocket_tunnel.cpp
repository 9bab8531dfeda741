#include "websocket/websocket_tunnel.hpp"

#include <sluice/executor/executor.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// How long the client has to answer a close frame, and the handler to process its last messages.
constexpr std::chrono::seconds closing_time{5};
constexpr std::size_t max_unread_pongs = 4096;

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

void websocket_tunnel::write_queued() {
    const std::optional<websocket_close> closed = link_->closed();
    if (!closing_ && (closed || encoder_->has_room())) {
        for (const websocket_message& message : link_->take_unsent()) {
            codec_->write(message);
        }
        if (closed && closed->code != websocket_close::lost) {
            codec_->close(*closed);
        }
        closing_ = closed.has_value();
    }
    flush();
}

void websocket_tunnel::read(std::string_view& input, bool input_ended) {
    const std::size_t offered = input.size();
    while (listening_ && !must_pause_reading()) {
        std::optional<websocket_message> message = codec_->read(input);
        unread_pongs_ += flush();
        if (!message) {
            if (codec_->ending() || input_ended) {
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
    }
    if (!listening_) {
        input = {};
    }
}

bool websocket_tunnel::must_pause_reading() {
    if (encoder_->has_room()) {
        unread_pongs_ = 0;
    }
    return unread_pongs_ >= max_unread_pongs || link_->is_backed_up();
}

void websocket_tunnel::stop_listening(websocket_close why) {
    listening_ = false;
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
        std::min(end_of_period(std::max(last_received_, last_ping_), options_.ping_interval),
                 end_of_period(last_received_, options_.idle_timeout));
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
        stop_listening(
            {.code = websocket_close::going_away, .reason = "the client has been silent for too long"});
    } else {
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
    link_->detach();
}

}  // namespace sluice::detail
