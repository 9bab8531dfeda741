#include "faulty_relay.hpp"

#include <array>
#include <stop_token>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace sluice::testing {
namespace {

/// Empty at the end of the stream.
std::string receive_some(const http_client& from) {
    std::array<char, 16384> bytes{};
    const ssize_t count = ::recv(from.descriptor(), bytes.data(), bytes.size(), 0);
    return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

bool send_all(const http_client& to, std::string_view bytes) {
    return !bytes.empty() &&
           ::send(to.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

bool is_readable(const http_client& end) {
    pollfd asked{end.descriptor(), POLLIN, 0};
    return ::poll(&asked, 1, 0) > 0;
}

}  // namespace

faulty_relay::faulty_relay(std::uint16_t redis_port, store_faults& faults)
    : redis_port_{redis_port}, faults_{&faults}, listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    const int on = 1;
    ::setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    REQUIRE(::bind(listener_.get(), generic, size) == 0);
    REQUIRE(::listen(listener_.get(), 16) == 0);
    REQUIRE(::getsockname(listener_.get(), generic, &size) == 0);
    port_ = ntohs(address.sin_port);
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

void faulty_relay::run(const std::stop_token& stop) {
    const std::stop_callback wake{stop, [this] { ::shutdown(listener_.get(), SHUT_RDWR); }};
    std::list<link> links;
    while (!stop.stop_requested()) {
        std::vector<pollfd> ends{{listener_.get(), POLLIN, 0}};
        for (const link& each : links) {
            ends.insert(ends.end(),
                        {{each.client.descriptor(), POLLIN, 0}, {each.redis.descriptor(), POLLIN, 0}});
        }
        ::poll(ends.data(), ends.size(), -1);
        links.remove_if([this](link& each) { return !pass_on(each); });
        const int accepted =
            ends[0].revents != 0 ? ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1;
        if (accepted >= 0) {
            links.push_back({http_client::adopt(accepted), http_client{redis_port_}});
        }
    }
}

bool faulty_relay::pass_on(link& between) {
    if (is_readable(between.redis) && !send_all(between.client, receive_some(between.redis))) {
        return false;
    }
    if (!is_readable(between.client)) {
        return true;
    }
    std::string bytes = receive_some(between.client);
    const bool is_call = bytes.starts_with('*') && bytes.find("EVALSHA") != std::string::npos;
    const lost_call loss = is_call ? faults_->next.exchange(lost_call::none) : lost_call::none;
    if (loss == lost_call::none) {
        return send_all(between.redis, bytes);
    }
    stalled_call call{std::move(between.redis), std::move(bytes)};
    if (loss == lost_call::reply) {
        call.deliver();
    } else {
        const std::scoped_lock lock{mutex_};
        stalled_.push_back(std::move(call));
    }
    return false;
}

void faulty_relay::deliver_stalled_calls() {
    const std::scoped_lock lock{mutex_};
    for (stalled_call& each : std::exchange(stalled_, {})) {
        each.deliver();
    }
}

void faulty_relay::stalled_call::deliver() {
    redis.send(bytes);
    redis.half_close();
    redis.read_to_end();
}

}  // namespace sluice::testing
