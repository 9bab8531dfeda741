#include "calling_server.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sluice::testing {

// Accepted sockets inherit the listener's time limits.
scripted_upstream::scripted_upstream(int backlog, const char* host, std::uint16_t wanted_port) {
    const int on = 1;
    ::setsockopt(listener_.descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_port = htons(wanted_port),
                        .sin_addr = {::inet_addr(host)},
                        .sin_zero = {}};
    socklen_t size = sizeof address;
    auto* const general = reinterpret_cast<sockaddr*>(&address);
    REQUIRE(::bind(listener_.descriptor(), general, size) == 0);
    REQUIRE(::listen(listener_.descriptor(), backlog) == 0);
    ::getsockname(listener_.descriptor(), general, &size);
    port = ntohs(address.sin_port);
}

http_client scripted_upstream::accept() const {
    int accepted = -1;
    while ((accepted = ::accept(listener_.descriptor(), nullptr, nullptr)) < 0) {
        REQUIRE(errno == EINTR);
    }
    return http_client::adopt(accepted);
}

std::string read_request(http_client& caller) {
    std::string text;
    while (!text.ends_with("\r\n\r\n")) {
        text += caller.read_bytes(1);
    }
    return text + caller.read_bytes(std::stoul("0" + field_in(text, "Content-Length")));
}

std::string field_in(std::string_view request, const std::string& name) {
    const std::size_t start = request.find("\r\n" + name + ": ");
    const std::string_view rest =
        start == std::string_view::npos ? "" : request.substr(start + name.size() + 4);
    return std::string{rest.substr(0, rest.find('\r'))};
}

std::string answer_text(int status, std::string_view body, std::string_view fields) {
    return fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(), fields, body);
}

calling_server::calling_server(const std::string& url, overrides changes, clock_kind kind)
    : test_server{changes, kind}, other{upstream("other", url)} {
    get("/call/{rest...}", [this](path<"rest"> rest) { return other.get<std::string>("/{...}", *rest); });
    post("/call/{rest...}", [this](path<"rest"> rest, const request& req) {
        outgoing_request asked{"POST", "/{...}", *rest};
        asked.set_body(std::string{req.body()});
        return other.send<std::string>(std::move(asked));
    });
}

double calling_server::attempts(const std::string& outcome) {
    return metric(R"(sluice_upstream_attempts_total{outcome=")" + outcome + R"(",upstream="other"})");
}

double calling_server::upstream_metric(const std::string& name) {
    return metric("sluice_upstream_" + name + R"({upstream="other"})");
}

}  // namespace sluice::testing
