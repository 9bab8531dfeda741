#include "upstream/client/connection_pool.hpp"

namespace sluice::detail {

namespace {

/// Many balancers drop a connection silently after a minute without traffic.
constexpr std::chrono::seconds max_idleness{50};
/// Lets a balancer that sees only connections spread them anew.
constexpr std::chrono::minutes max_connection_age{5};
/// A proxy follows a change of the name only for a new connection.
constexpr std::chrono::seconds max_age_of_tunnel{45};
constexpr std::chrono::seconds max_dial_time{10};

request_origin origin_for(const client_settings& settings) {
    request_origin origin{settings.server.is_secure, settings.server.authority};
    if (settings.proxy && settings.proxy->kind <= proxy_url::protocol::https && !origin.is_secure &&
        settings.version != http_version::http2) {
        origin.target_prefix = "http://" + origin.authority;
        origin.proxy_authorization = proxy_authorization(*settings.proxy);
    }
    return origin;
}

name_query query_for(const client_settings& settings) {
    return {settings.proxy ? settings.proxy->host : settings.server.host,
            settings.proxy ? settings.proxy->port : settings.server.port,
            settings.own_address ? settings.own_address->family() : AF_UNSPEC,
            settings.server.is_secure && !settings.is_tls_loaded ? settings.tls : nullptr};
}

pooled_connection& connection_at(pool_hook& hook) noexcept {
    return static_cast<pooled_connection&>(hook);
}

}  // namespace

std::unique_ptr<http_client> make_http_client(client_host& host, client_settings settings) {
    return std::make_unique<connection_pool>(host, std::move(settings));
}

connection_pool::connection_pool(client_host& host, client_settings settings)
    : host_{&host},
      settings_{std::move(settings)},
      origin_{origin_for(settings_)},
      book_{*host.loop, query_for(settings_), settings_.lookups, [this] { follow_book(); }} {
    const name_query query = query_for(settings_);
    if (!settings_.server.socket_path.empty()) {
        book_.fix(socket_address::of_path(settings_.server.socket_path));
    } else if (const auto only = socket_address::parse(query.host, query.port); only && !query.tls) {
        book_.fix(*only);
    }
    follow_book();
}

connection_pool::~connection_pool() {
    while (!connections_.empty()) {
        close(*connections_.begin()->second);
    }
}

void connection_pool::start(client_exchange& exchange, const client_request& request) {
    exchange.state = {.request = &request,
                      .number = ++last_number_,
                      .unsent = request.body,
                      .has_all_pieces = !request.streams_body};
    place(exchange);
}

void connection_pool::connect(client_exchange& exchange) {
    exchange.state = {.number = ++last_number_};
    place(exchange);
}

void connection_pool::give_up(client_exchange& exchange) noexcept {
    constexpr std::chrono::milliseconds max_silence{500};
    client_exchange::progress& state = exchange.state;
    server_address* const address = std::exchange(state.address, nullptr);
    pooled_connection* const connection = std::exchange(state.connection, nullptr);
    if (connection) {
        --address->in_flight;
        connection->cancel(exchange);
        // With HTTP/2 the connection would stay, even if nothing gets through it.
        if (now() - state.sent_at >= max_silence && !settings_.generates_load) {
            connection->is_retired = connection->is_retired || connection->last_input <= state.sent_at;
            if (address->last_input <= state.sent_at) {
                address->health.on_failure(now());
            }
        }
        settle(*connection);
        return;
    }
    exchange.unlink();
    // If there is a choice, one dial goes on, to find out whether the address works.
    const std::size_t spare_dials = addresses_.size() > 1 ? 1 : 0;
    if (address && address->dialing_count > std::max(--address->waiting_count, spare_dials)) {
        close(connection_at(address->dialing.back()));
    }
}

void connection_pool::on_room(client_exchange& exchange) {
    if (exchange.state.connection) {
        exchange.state.connection->resume(exchange);
    }
}

void connection_pool::upload(client_exchange& exchange, std::optional<std::string_view> piece) {
    exchange.state.unsent = piece.value_or("");
    exchange.state.has_all_pieces = !piece;
    exchange.state.awaits_piece = false;
    on_room(exchange);
}

void connection_pool::serve(const std::shared_ptr<server_address>& address) noexcept {
    while (!address->waiting.empty()) {
        pooled_connection* const connection = connection_for(address->waiting.front(), *address);
        if (!connection) {
            break;
        }
        client_exchange& next = take_waiting(*address);
        if (!next.state.request) {
            next.on_end();
            continue;
        }
        next.state.address = address.get();
        ++address->in_flight;
        connection->send(next);
        if (!connection->has_room()) {
            connection->pool_hook::unlink();
        }
    }
    constexpr std::size_t unpaced = 8;
    dial_for_waiting(address,
                     settings_.server.is_secure ? unpaced - std::min(address->in_flight, unpaced) : SIZE_MAX);
}

void connection_pool::dial_for_waiting(const std::shared_ptr<server_address>& address,
                                       std::size_t most) noexcept {
    const std::size_t wanted = std::min(address->waiting_count, address->may_multiplex ? 1 : SIZE_MAX);
    while (address->dialing_count < std::min(wanted, address->may_multiplex ? 1 : most)) {
        dial(address);
    }
    if (address->dialing_count < wanted) {
        pacer_.ask();
    }
}

void connection_pool::on_handshake_turn() noexcept {
    for (const std::shared_ptr<server_address>& each : addresses_) {
        dial_for_waiting(each, each->dialing_count + 1);
    }
}

pooled_connection* connection_pool::connection_for(const client_exchange& exchange,
                                                   server_address& address) noexcept {
    while (!address.available.empty()) {
        pooled_connection& newest = connection_at(address.available.back());
        if (!newest.is_idle() || !newest.is_used || !may_be_closing(newest, exchange)) {
            return &newest;
        }
        close(newest);
    }
    return nullptr;
}

/// A call that cannot be sent again fails if its connection closes just as it is used, so it runs no risk.
bool connection_pool::may_be_closing(const pooled_connection& idle,
                                     const client_exchange& exchange) const noexcept {
    if (settings_.generates_load) {
        return false;
    }
    const async::duration idleness = now() - idle.idle_since;
    const std::optional<async::duration> stated = idle.session().keep_alive();
    if (idleness >= max_idleness || (stated && idleness >= *stated * 3 / 4)) {
        return true;
    }
    const bool may_repeat = exchange.state.request->may_repeat;
    const server_address& address = *idle.address;
    if (!may_repeat && now() < address.idle_limit_until && idleness >= address.idle_limit * 3 / 4) {
        return true;
    }
    // On a busy connection, a call that can be repeated does without this system call.
    return (!may_repeat || idleness >= std::chrono::milliseconds{100}) && !idle.session().is_multiplexed() &&
           idle.has_unread_input();
}

void connection_pool::dial(const std::shared_ptr<server_address>& address) noexcept {
    const auto made = std::make_shared<pooled_connection>(*this, *host_, address);
    connections_.emplace(made.get(), made);
    ++settings_.count->open;
    peak_connections_ = std::max(peak_connections_, connections_.size());
    address->dialing.push_back(*made);
    ++address->dialing_count;
    made->dial();
    keep_ticking();
}

void connection_pool::on_dialed(pooled_connection& connection) noexcept {
    server_address& address = *connection.address;
    connection.pool_hook::unlink();
    --address.dialing_count;
    address.may_multiplex = connection.session().is_multiplexed();
    address.health.on_connected();
    settle(connection);
    connection.is_used = connection.is_idle();
    leave_addresses_that_are_down();
}

void connection_pool::settle(pooled_connection& connection) noexcept {
    const std::shared_ptr<server_address>& address = connection.address;
    const bool is_spare = address->waiting.empty() && !address->available.empty() &&
                          !connection.pool_hook::is_linked() && settings_.count->is_exceeded();
    if (connection.is_idle() && (connection.is_spent() || is_spare)) {
        close(connection);
    } else if (!connection.has_room()) {
        connection.pool_hook::unlink();
    } else if (!connection.pool_hook::is_linked()) {
        address->available.push_back(connection);
    }
    serve(address);
    if (!to_resend_.empty()) {
        place_all(to_resend_);
    }
}

void connection_pool::on_release(client_exchange& exchange, exchange_end how,
                                 const upstream_error* error) noexcept {
    client_exchange::progress& state = exchange.state;
    server_address& address = *std::exchange(state.address, nullptr);
    std::exchange(state.connection, nullptr)->idle_since = now();
    --address.in_flight;
    if (!error) {
        pacer_.on_answer(address.in_flight);
        address.health.on_answer(state.status, now());
        return;
    }
    if (how != exchange_end::refused_by_goaway && !state.is_on_used_connection) {
        address.health.on_failure(now());
    }
    if (take_resend(exchange, how)) {
        state.unsent = state.request->body;
        to_resend_.push_back(exchange);
    } else {
        exchange.on_failure(*error);
    }
}

bool connection_pool::take_resend(client_exchange& exchange, exchange_end how) const noexcept {
    // One budget for a request's resends: 300 after a GOAWAY, 5 if it was otherwise not processed, or 1 after
    // a stale connection.
    constexpr int budget = 300;
    constexpr int cost_of_unprocessed = budget / 5;
    client_exchange::progress& state = exchange.state;
    const bool was_stale =
        how == exchange_end::unanswered && state.is_on_used_connection && state.request->may_repeat;
    if (state.has_taken_pieces || state.resends >= budget ||
        (!was_stale && how != exchange_end::unprocessed && how != exchange_end::refused_by_goaway)) {
        return false;
    }
    const int cost = how == exchange_end::unprocessed ? cost_of_unprocessed : 1;
    state.resends += was_stale ? budget : cost;
    return true;
}

void connection_pool::on_lost(pooled_connection& connection, bool was_idle) noexcept {
    const std::shared_ptr<server_address> address = connection.address;
    if (was_idle && connection.is_used) {
        address->idle_limit = now() - connection.idle_since;
        address->idle_limit_until = now() + max_idleness + address->idle_limit;
    }
    forget(connection);
    if (!to_resend_.empty()) {
        close_idle(*address);  // They have been idle for longer.
    }
    serve(address);
    place_all(to_resend_);
}

void connection_pool::close(pooled_connection& connection) noexcept {
    connection.shut();
    forget(connection);
}

void connection_pool::close_idle(server_address& address) noexcept {
    for (auto next = address.available.begin(); next != address.available.end();) {
        if (pooled_connection& each = connection_at(*next++); each.is_idle()) {
            close(each);
        }
    }
}

/// The transport keeps it alive until a later job.
void connection_pool::forget(pooled_connection& connection) noexcept {
    connection.address->dialing_count -= connection.is_ready() ? 0 : 1;
    --settings_.count->open;
    connections_.erase(&connection);
}

void connection_pool::keep_ticking() {
    if (!tick_.is_waiting()) {
        tick_.expire_after(std::chrono::seconds{1});
    }
}

void connection_pool::on_tick() {
    host_->loop->refresh_now();
    std::vector<pooled_connection*> all;
    all.reserve(connections_.size());
    for (const auto& [key, each] : connections_) {
        all.push_back(each.get());
    }
    const async::duration max_age = settings_.proxy ? async::duration{max_age_of_tunnel} : max_connection_age;
    for (pooled_connection* const each : all) {
        if (!each->is_open() || settings_.generates_load) {
            continue;
        }
        if (!each->is_ready() && now() - each->made_at >= max_dial_time) {
            each->shut();
            on_dial_failed(*each, {upstream_failure::unreachable, "no connection could be made within 10 s"});
        } else if (each->is_ready() && (now() - each->made_at >= max_age ||
                                        (each->is_idle() && (now() - each->idle_since >= max_idleness ||
                                                             settings_.count->is_exceeded())))) {
            each->is_retired = true;
            settle(*each);
        }
    }
    leave_addresses_that_are_down();  // Another may have come back.
    if (!awaiting_name_.empty()) {
        book_.on_tick();
    }
    if (!connections_.empty() || !awaiting_name_.empty()) {
        keep_ticking();
    }
}

}  // namespace sluice::detail
