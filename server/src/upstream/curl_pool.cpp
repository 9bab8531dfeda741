#include "upstream/curl_pool.hpp"

#include <cassert>

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace sluice::detail {

namespace {

constexpr std::chrono::seconds idle_check_interval{1};

/// Zero if it is not open.
ino_t inode_of(int descriptor) noexcept {
    struct stat about{};
    return ::fstat(descriptor, &about) == 0 ? about.st_ino : 0;
}

}  // namespace

curl_pool::curl_pool(dispatcher& thread, connection_settings settings, bool may_multiplex,
                     std::shared_ptr<network_usage> usage)
    : thread_{&thread},
      settings_{std::move(settings)},
      may_multiplex_{may_multiplex},
      usage_{std::move(usage)},
      own_poller_{thread.sockets ? nullptr : make_asio_poller(thread.context())},
      poller_{thread.sockets ? thread.sockets : own_poller_.get()},
      curl_timer_{thread.context(), [this] { on_event(CURL_SOCKET_TIMEOUT, 0); }},
      idle_timer_{thread.context(), [this] { close_if_unneeded(); }} {
    static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (initialised != CURLE_OK) {
        throw std::runtime_error{curl_easy_strerror(initialised)};
    }
}

curl_pool::~curl_pool() {
    close_multi();
}

void curl_pool::open_multi() {
    multi_ = curl_multi_init();
    if (!multi_) {
        throw upstream_error{upstream_failure::refused,
                             "there is no memory or no descriptor for a connection"};
    }
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timeout);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

void curl_pool::close_multi() noexcept {
    assert(transfers_ == 0);
    curl_multi_cleanup(std::exchange(multi_, nullptr));
    while (!watches_.empty()) {
        unwatch(watches_.begin()->first);
    }
    deferred_events_.clear();
    http2_ports_.clear();
    curl_timer_.cancel();
}

void curl_pool::add(CURL* transfer, std::size_t max_connections) {
    if (!multi_) {
        open_multi();
    }
    // Admission bounds the busy connections. This closes an idle one whenever a transfer ends above the
    // bound.
    max_connections_ = max_connections;
    const std::size_t elsewhere = usage_->open_connections - open_sockets_.size();
    const std::size_t allowed = max_connections - std::min(elsewhere, max_connections - 1);
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, static_cast<long>(allowed));
    // When an HTTP/2 connection is full or retires, libcurl would make a new one for each waiting transfer.
    const bool shares_connections = last_was_http2_ && (settings_.url.is_secure() || reuses_plain_http2());
    const std::size_t enough = std::max<std::size_t>(8, max_connections / 32);
    curl_multi_setopt(multi_, CURLMOPT_MAX_HOST_CONNECTIONS,
                      static_cast<long>(shares_connections ? enough : 0));

    curl_easy_setopt(transfer, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(transfer, CURLOPT_CLOSESOCKETDATA, this);
    if (const CURLMcode result = curl_multi_add_handle(multi_, transfer); result != CURLM_OK) {
        throw std::runtime_error{curl_multi_strerror(result)};
    }
    ++transfers_;
    act(CURL_SOCKET_TIMEOUT, 0);
}

void curl_pool::remove(CURL* transfer) noexcept {
    curl_multi_remove_handle(multi_, transfer);
    if (--transfers_ == 0) {
        idle_since_ = thread_->context().recent_now();
        idle_timer_.expire_after(idle_check_interval);
    }
}

/// libcurl closes idle connections only during a transfer, or with its multi handle.
void curl_pool::close_if_unneeded() {
    if (transfers_ > 0) {
        return;
    }
    if (thread_->context().now() - idle_since_ >= max_connection_idleness ||
        usage_->open_connections > max_connections_) {
        close_multi();
    } else {
        idle_timer_.expire_after(idle_check_interval);
    }
}

curl_socket_t curl_pool::open_socket(const curl_sockaddr& address) noexcept {
    const int socket = ::socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
    if (socket < 0) {
        return CURL_SOCKET_BAD;
    }
    if (open_sockets_.insert_or_assign(socket, inode_of(socket)).second) {
        ++usage_->open_connections;
    }
    return socket;
}

void curl_pool::forget_if_closed(curl_socket_t socket) noexcept {
    if (const auto found = open_sockets_.find(socket);
        found != open_sockets_.end() && found->second != inode_of(socket)) {
        usage_->open_connections -= open_sockets_.erase(socket);
    }
}

void curl_pool::set_http2(int port, bool is_http2) {
    last_was_http2_ = is_http2;
    is_http2 ? static_cast<void>(http2_ports_.insert(port)) : static_cast<void>(http2_ports_.erase(port));
}

void curl_pool::on_unanswered(async::time_point sent_at) noexcept {
    constexpr std::chrono::milliseconds long_silence{100};
    seems_dead_ = seems_dead_ || (last_was_http2_ && last_input_ <= sent_at &&
                                  thread_->context().now() - sent_at >= long_silence);
}

int curl_pool::close_socket(void* self, curl_socket_t socket) noexcept {
    auto& pool = *static_cast<curl_pool*>(self);
    pool.unwatch(socket);
    pool.usage_->open_connections -= pool.open_sockets_.erase(socket);
    return ::close(socket);
}

int curl_pool::on_socket(CURL*, curl_socket_t socket, int what, void* self, void*) noexcept {
    auto& pool = *static_cast<curl_pool*>(self);
    if (what == CURL_POLL_REMOVE) {
        pool.unwatch(socket);
        return 0;
    }
    const readiness wanted{(what & CURL_POLL_IN) != 0, (what & CURL_POLL_OUT) != 0};
    const auto [entry, is_new] = pool.watches_.try_emplace(socket);
    if (!is_new) {
        pool.poller_->change(socket, *entry->second, wanted);
        return 0;
    }
    try {
        entry->second = std::make_unique<watch>(pool, socket);
        pool.poller_->add(socket, *entry->second, wanted);
    } catch (const std::exception&) {  // The call then times out. An error would fail all the others too.
        pool.watches_.erase(entry);
    }
    return 0;
}

void curl_pool::unwatch(curl_socket_t socket) noexcept {
    if (auto entry = watches_.extract(socket)) {
        poller_->remove(socket);
        deferred_events_.erase(socket);
        entry.mapped()->end();
        thread_->context().post([ended = std::move(entry.mapped())] {});
    }
}

int curl_pool::on_timeout(CURLM*, long milliseconds, void* self) noexcept {
    async::timer& timer = static_cast<curl_pool*>(self)->curl_timer_;
    if (milliseconds < 0) {
        timer.cancel();
    } else {
        timer.expire_after(std::chrono::milliseconds{milliseconds});
    }
    return 0;
}

void curl_pool::watch::on_ready(readiness ready) {
    if (pool_) {
        pool_->on_event(socket_, (ready.input ? CURL_CSELECT_IN : 0) | (ready.output ? CURL_CSELECT_OUT : 0));
    }
}

/// With TLS any event may be a handshake, which takes a millisecond.
void curl_pool::on_event(curl_socket_t socket, int events) {
    if ((events & CURL_CSELECT_IN) != 0) {
        last_input_ = thread_->context().recent_now();
    }
    if (settings_.url.is_secure() && !thread_->bulk().has_time()) {
        deferred_events_[socket] |= events;
        thread_->bulk().post(*this);
    } else {
        act(socket, events);
    }
}

void curl_pool::run_bulk() {
    // Each gets its turn before a socket that has become ready again.
    while (!deferred_events_.empty()) {
        auto next = deferred_events_.upper_bound(last_served_);
        const auto event =
            deferred_events_.extract(next == deferred_events_.end() ? deferred_events_.begin() : next);
        last_served_ = event.key();
        act(event.key(), event.mapped());
        if (!deferred_events_.empty() && !thread_->bulk().has_time()) {
            thread_->bulk().post(*this);
            return;
        }
    }
}

void curl_pool::act(curl_socket_t socket, int events) {
    int count = 0;
    curl_multi_socket_action(multi_, socket, events, &count);
    while (const CURLMsg* const message = curl_multi_info_read(multi_, &count)) {
        char* owner = nullptr;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        reinterpret_cast<member*>(owner)->on_done(message->data.result);
    }
}

}  // namespace sluice::detail
