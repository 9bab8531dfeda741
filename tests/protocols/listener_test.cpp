#include <filesystem>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "server_support/test_server.hpp"
#include "support/temporary_folder.hpp"
#include "transport/acceptor.hpp"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

/// Puts a socket of another family beneath a client, and calls `connect` or `bind` on it.
template <class Address>
http_client client_at(sa_family_t family, const Address& address, decltype(&::connect) attach = ::connect) {
    http_client client;
    const int socket = ::socket(family, SOCK_STREAM, 0);
    const bool attached = attach(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    ::dup2(socket, client.descriptor());
    ::close(socket);
    REQUIRE(attached);
    return client;
}

sockaddr_un unix_address(const std::string& path) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    path.copy(&address.sun_path[0], path.size());
    return address;
}

std::string failure_of(overrides changes) {
    try {
        test_server{changes}.start();
    } catch (const std::exception& failure) {
        return failure.what();
    }
    return "none";
}

TEST_CASE("a Unix socket has its mode, replaces only a stale file, and is removed at the end") {
    const temporary_folder folder;
    const std::string path = folder / "app.sock";
    client_at(AF_UNIX, unix_address(path), ::bind);
    REQUIRE(fs::is_socket(path));
    {
        test_server server{{{"listeners.local.unix_socket", path}, {"listeners.local.unix_mode", "0600"}}};
        server.get("/who", [](const request& req) { return "<" + req.client_address() + ">"; });
        CHECK(server.fetch("/who").body == "<127.0.0.1>");
        CHECK(server.url("local") == "http://unix:" + path);
        CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
        CHECK(failure_of({{"server.unix_socket", path}}).starts_with("cannot listen on " + path));
        CHECK(client_at(AF_UNIX, unix_address(path)).get("/who").body == "<>");
    }
    CHECK_FALSE(fs::exists(path));

    folder.write("app.sock", "somebody's file");
    CHECK(failure_of({{"server.unix_socket", path}}).starts_with("cannot listen on " + path));
    CHECK(fs::is_regular_file(path));
}

TEST_CASE("IPv6 is served beside IPv4") {
    if (failure_of({{"server.address", "::1"}}).starts_with("cannot listen on [::1]")) {
        MESSAGE("this machine has no IPv6 loopback");
        return;
    }
    test_server server{{{"listeners.six.address", "[::1]"}, {"listeners.six.port", 0}}};
    server.get("/who", [](const request& req) { return req.client_address(); });
    CHECK(server.fetch("/who").body == "127.0.0.1");
    sockaddr_in6 address{};
    address.sin6_family = AF_INET6;
    address.sin6_addr = in6addr_loopback;
    address.sin6_port = htons(server.port("six"));
    CHECK(client_at(AF_INET6, address).get("/who").body == "::1");
}

TEST_CASE("routes that a listener lists are served there alone") {
    test_server server{{{"listeners.admin.port", 0}, {"listeners.admin.routes", "/metrics, /admin/*"}}};
    server.serve_metrics();
    server.get("/admin/{what}", [] { return "admin"; });
    http_client outside = server.connect();
    http_client inside{server.port("admin")};
    CHECK(inside.get("/metrics").status == 200);
    CHECK(inside.get("/admin/users").body == "admin");
    CHECK(inside.get("/hello").status == 404);
    CHECK(outside.get("/hello").status == 200);
    CHECK(outside.get("/%6detrics").status == 404);
    CHECK(outside.post("/admin/users", "").status == 404);
}

TEST_CASE("a mistake in a listener names its key") {
    const auto expect = [](overrides changes, std::string_view part) {
        const std::string failure = failure_of(changes);
        INFO(failure);
        CHECK(failure.find(part) != std::string::npos);
    };
    expect({{"listeners.a.address", "127.0.0.1"}}, "listeners.a.port");
    expect({{"listeners.a.port", 0}, {"listeners.a.routes", "/metric"}},
           "listeners.a.routes: no route has the pattern '/metric'");
    expect({{"server.routes", "/hello"}}, "no listener serves");
    expect({{"server.unix_mode", "rw"}}, "server.unix_mode");
    expect({{"server.unix_mode", 0660}}, "server.unix_mode");
    expect({{"server.unix_socket", std::string(200, 'x')}}, "is longer than");
    expect({{"server.systemd_socket", "web"}}, "systemd has passed no sockets");
    expect({{"tls.key", "key.pem"}}, "tls.certificate");
#ifndef SLUICE_WITH_OPENSSL
    expect({{"tls.certificate", "cert.pem"}}, "built without TLS");
#endif
#ifndef SLUICE_WITH_NGHTTP2
    expect({{"server.http2", true}}, "built without HTTP/2");
#endif
}

TEST_CASE("with proxy_protocol the client's address comes from the header, however that is split") {
    const std::string v2 = "\r\n\r\n\0\r\nQUIT\n"s;
    const std::string ports_and_extra = "\1\2\3\4" + "\4\0\1x"s;
    test_server server{{{"server.proxy_protocol", true}}};
    server.get("/who", [](const request& req) { return req.client_address(); });
    for (const auto& [header, address] :
         text_pairs{{"PROXY TCP4 192.0.2.7 10.0.0.1 5000 80\r\n", "192.0.2.7"},
                    {"PROXY TCP6 2001:db8::7 ::1 5000 80\r\n", "2001:db8::7"},
                    {"PROXY UNKNOWN\r\n", "127.0.0.1"},
                    {v2 + "\x21\x11\0\x10\xC0\0\2\7\x0A\0\0\1"s + ports_and_extra, "192.0.2.7"},
                    {v2 + "\x21\x21\0\x28\x20\x01"s + std::string(13, '\0') + "\7" + std::string(16, '\1') +
                         ports_and_extra,
                     "2001::7"},
                    {v2 + "\x20\0\0\0"s, "127.0.0.1"}}) {
        CHECK(server.exchange(header + request_text("GET", "/who")).body == address);
        http_client trickling = server.connect();
        for (const char byte : header) {
            trickling.send({&byte, 1});
            server.exchange(header + request_text("GET", "/hello"));  // So that the byte has been read.
        }
        CHECK(trickling.get("/who").body == address);
    }
    CHECK(server.fetch("/who").mentions("no PROXY protocol header"));
    for (const std::string& wrong : {"PROXY TCP4 nobody 10.0.0.1 1 2\r\n"s, "PROXY " + std::string(200, 'x'),
                                     v2 + "\x21\x11\0\4wxyz"s, v2 + "\x31\x11\0\0"s}) {
        CHECK(server.exchange(wrong).mentions("header is malformed"));
    }
}

TEST_CASE("without proxy_protocol its header gets a response that names it") {
    test_server server;
    for (const std::string& header :
         {"PROXY TCP4 192.0.2.7 10.0.0.1 5000 80\r\n"s, "\r\n\r\n\0\r\nQUIT\n\x20\0\0\0"s}) {
        const http_response answer = server.exchange(header + request_text("GET", "/hello"));
        CHECK(answer.status == 400);
        CHECK(answer.mentions("proxy_protocol"));
    }
}

TEST_CASE("closing a listener takes in its backlog, unless the next process inherits the socket") {
    for (const auto sharing : {detail::socket_sharing::none, detail::socket_sharing::inherited}) {
        async::io_context loop;
        const auto sockets = detail::make_poller(loop);
        detail::listen_address address;
        address.host = "127.0.0.1";
        detail::listening_socket listening = std::move(detail::listen_on(address).front());
        listening.sharing = sharing;
        const http_client waiting{listening.port};
        int accepted = 0;
        metrics registry;
        detail::acceptor{
            loop, *sockets, registry, std::move(listening), [&](detail::descriptor) { ++accepted; }, {}}
            .close();
        CHECK(accepted == (sharing == detail::socket_sharing::none ? 1 : 0));
    }
}

}  // namespace
}  // namespace sluice::testing
