#include "upstream/client/pooled_connection.hpp"

#include "upstream/client/connection_pool.hpp"

namespace sluice::detail {

namespace {

// Another address is tried if the socket (RFC 8305), or all that follows it, takes longer.
constexpr std::chrono::milliseconds patience_for_socket{250};
constexpr std::chrono::seconds patience_for_handshakes{1};

}  // namespace

pooled_connection::pooled_connection(connection_pool& pool, client_host& host,
                                     std::shared_ptr<server_address> to)
    : client_link{host}, address{std::move(to)}, pool_{&pool} {}

template <class Action>
void pooled_connection::fail_later_if_throws(Action action) noexcept {
    try {
        if (!failure_) {
            action();
        }
    } catch (const std::exception&) {
        failure_ = std::current_exception();
        is_retired = true;
        write_soon();
    }
}

void pooled_connection::dial() {
    timer_.expire_after(patience_for_socket);
    write_soon();
}

void pooled_connection::shut() noexcept {
    timer_.cancel();
    lookup_.reset();
    withdraw();
    pool_hook::unlink();
    close();
}

void pooled_connection::write_soon() noexcept {
    if (is_open()) {
        host_->due.add(*this);
    }
}

void pooled_connection::run_due() {
    guarded([this] {
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        stage_ == stage::socket ? on_connect_event() : on_drained();
    });
}

void pooled_connection::on_connect_event() {
    awaits_backlog_ = !connect(address->place, pool_->settings());
    if (awaits_backlog_) {
        timer_.expire_after(std::chrono::milliseconds{5});
    }
}

void pooled_connection::on_timer() {
    guarded([this] { awaits_backlog_ ? on_connect_event() : pool_->on_slow_dial(*address); });
}

void pooled_connection::advance() {
    if (stage_ == stage::socket) {
        timer_.expire_after(patience_for_handshakes);
    }
    do {
        stage_ = static_cast<stage>(static_cast<int>(stage_) + 1);
    } while (!begin_stage());
}

/// False if the stage is not needed.
bool pooled_connection::begin_stage() {
    using enum proxy_url::protocol;
    const client_settings& settings = pool_->settings();
    const std::optional<proxy_url>& proxy = settings.proxy;
    if (stage_ == stage::proxy_tls && proxy && proxy->kind == https) {
        add_tls(*settings.proxy_tls, {.host = proxy->host});
    } else if (stage_ == stage::lookup && proxy && (proxy->kind == socks4 || proxy->kind == socks5)) {
        look_up_server();
    } else if (stage_ == stage::tunnel && proxy && pool_->origin().target_prefix.empty()) {
        tunnel_ = begin_proxy_handshake(
            *proxy, settings.server,
            server_address_ ? server_address_ : socket_address::parse(settings.server.host, 0),
            plain_output());
        send_output();
    } else if (stage_ == stage::tls && settings.server.is_secure) {
        add_tls(*settings.tls, {.host = settings.server.host,
                                .offers_http2 = settings.version != http_version::http1 && client_has_http2(),
                                .sends_client_certificate = settings.sends_client_certificate,
                                .ticket = address->ticket});
    } else if (stage_ == stage::session_setup) {
        begin_session();
    } else {
        return false;
    }
    return true;
}

void pooled_connection::look_up_server() {
    const client_settings& settings = pool_->settings();
    const int family = settings.proxy->kind == proxy_url::protocol::socks4 ? AF_INET : AF_UNSPEC;
    lookup_.emplace(*host_->loop, name_query{settings.server.host, settings.server.port, family},
                    settings.lookups, [this](const lookup_result& found) {
                        guarded([&] {
                            if (found.failure) {
                                throw upstream_error{*found.failure};
                            }
                            // Few proxies have IPv6.
                            const auto v4 =
                                std::ranges::find(found.addresses, AF_INET, &socket_address::family);
                            server_address_ = v4 != found.addresses.end() ? *v4 : found.addresses.at(0);
                            advance();
                        });
                    });
}

void pooled_connection::begin_session() {
    const client_settings& settings = pool_->settings();
    const bool knows_of_http2 =
        settings.version == http_version::http2 && (!settings.server.is_secure || settings.generates_load);
    const bool is_http2 = knows_of_http2 || has_chosen_http2();
    session_ = (is_http2 ? make_http2_client : make_http1_client)(*this, pool_->origin());
}

void pooled_connection::on_input(std::string_view bytes) {
    address->last_input = last_input = host_->loop->recent_now();
    recent_input_ += bytes.size();
    if (session_) {
        session_->on_input(bytes);
    } else if (stage_ != stage::tunnel) {
        throw upstream_error{upstream_failure::unreachable, "the proxy has spoken out of turn"};
    } else if (const std::optional<std::string> rest = tunnel_->on_input(bytes, plain_output())) {
        advance();
        if (!rest->empty()) {
            on_input(*rest);
        }
    } else {
        send_output();
    }
}

void pooled_connection::on_input_end() {
    if (session_) {
        is_retired = true;
        session_->on_input_end();
    }
}

void pooled_connection::on_drained() {
    if (session_) {
        session_->write();
    }
}

void pooled_connection::on_settled() noexcept {
    if (is_open()) {
        tell_pool();
    }
    while (!answered_.empty()) {
        client_exchange& next = answered_.front();
        answered_.pop_front();
        next.on_end();
    }
}

void pooled_connection::tell_pool() noexcept {
    if (stage_ == stage::session_setup && session_->has_room()) {
        stage_ = stage::ready;
        timer_.cancel();
        pool_->on_dialed(*this);
    } else if (stage_ == stage::session_setup && session_->is_spent()) {
        on_lost({upstream_failure::unreachable, "it takes no requests on a new connection"});
    } else if (is_ready()) {
        pool_->settle(*this);
    }
}

void pooled_connection::on_lost(const upstream_error& error) noexcept {
    const bool was_idle = is_idle() && !session_->is_spent();
    shut();
    if (!is_ready()) {
        const bool is_broken = error.why() == upstream_failure::broken;
        pool_->on_dial_failed(*this, {is_broken ? upstream_failure::unreachable : error.why(), error.what()});
        return;
    }
    session_->on_lost(error);
    pool_->on_lost(*this, was_idle);
}

void pooled_connection::send(client_exchange& exchange) noexcept {
    ++exchange_count_;
    exchange.state.connection = this;
    exchange.state.sent_at = host_->loop->recent_now();
    exchange.state.sent_before = sent_bytes();
    exchange.state.is_on_used_connection = is_used;
    fail_later_if_throws([&] { session_->send(exchange); });
}

void pooled_connection::resume(client_exchange& exchange) noexcept {
    fail_later_if_throws([&] { session_->resume(exchange); });
}

void pooled_connection::cancel(client_exchange& exchange) noexcept {
    --exchange_count_;
    session_->cancel(exchange);
}

void pooled_connection::release(client_exchange& exchange, exchange_end how,
                                const upstream_error* error) noexcept {
    --exchange_count_;
    expect_large_input(std::exchange(recent_input_, 0) > 8192);
    is_used = is_used || how == exchange_end::answered;
    pool_->on_release(exchange, how, error);
    if (how == exchange_end::answered) {
        answered_.push_back(exchange);
    }
}

}  // namespace sluice::detail
