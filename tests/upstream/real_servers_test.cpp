#include <fmt/format.h>

#include "calling_server.hpp"
#include "protocols/tls_tools.hpp"
#include "support/child_process.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

/// A real program that listens on `port`. In its command and its file, `{port}`, `{file}`, `{pem}` and
/// `{behind}` are filled in. That last is the port of a `test_server`, which has TLS if `secures_behind`.
class real_program {
public:
    real_program(std::vector<std::string> command, const std::string& file, bool secures_behind = false)
        : command_{std::move(command)} {
        const identity server{"localhost", &root_};
        files_.write("root.pem", root_.certificate_pem());
        files_.write("server.pem", server.certificate_pem() + server.key_pem());
        const options::assignment certificate{"tls.certificate", files_ / "server.pem"};
        const options::assignment key{"tls.key", files_ / "server.pem"};
        (secures_behind ? behind.emplace(overrides{certificate, key}) : behind.emplace()).start();
        files_.write("file", filled(file));
        std::ranges::transform(command_, command_.begin(),
                               [this](const std::string& each) { return filled(each); });
        restart();
    }

    void restart() {
        process_.reset();
        process_.emplace(command_);
        wait_until([this] {
            try {
                const http_client probe{port};
                return true;
            } catch (const std::exception&) {
                return false;
            }
        });
    }

    [[nodiscard]] std::string root_file() const { return files_ / "root.pem"; }

    std::uint16_t port = free_port();
    std::optional<test_server> behind;

private:
    [[nodiscard]] std::string filled(const std::string& text) const {
        return fmt::format(fmt::runtime(text), fmt::arg("port", port), fmt::arg("file", files_ / "file"),
                           fmt::arg("pem", files_ / "server.pem"), fmt::arg("behind", behind->port()));
    }

    temporary_folder files_;
    identity root_{"root"};
    std::vector<std::string> command_;
    std::optional<child_process> process_;
};

/// Makes POSTs at once, small and large, each of which must come back as it went.
void expect_echoes(upstream& other) {
    std::vector<std::string> bodies{std::string(2'000'000, 'x')};
    std::vector<task<std::string>> calls;
    while (bodies.size() < 12) {
        bodies.push_back(std::to_string(bodies.size()));
    }
    for (const std::string& body : bodies) {
        outgoing_request asked{"POST", "/echo"};
        asked.set_body(body);
        calls.push_back(other.send<std::string>(std::move(asked)));
    }
    CHECK((sync_wait(when_all(std::move(calls))) == bodies));
}

constexpr const char* node_server = R"(
    const pem = require('fs').readFileSync('{pem}');
    require('http2').createSecureServer({{key: pem, cert: pem, allowHTTP1: true, settings: {{maxConcurrentStreams: 5}}}},
        (request, answer) => request.pipe(answer)).listen({port}, '127.0.0.1');)";

constexpr const char* python_server = R"(
import http.server, os, ssl
class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(body)
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nthe first part")
        os.write(self.connection.fileno(), b"\x17\x03\x03\x10\x00 a part of a record")
class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64
server = Server(("127.0.0.1", {port}), Echo)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("{pem}")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.handle_error = lambda *_: None
server.serve_forever()
)";

constexpr const char* haproxy_server = R"(
global
    tune.h2.max-concurrent-streams 5
    maxconn 100
listen only
    mode http
    timeout client 1m
    timeout server 1m
    timeout connect 1m
    bind 127.0.0.1:{port} ssl crt {pem} alpn h2,http/1.1
    server behind 127.0.0.1:{behind}
)";

// As root, h2o would become another user, and then outlive a test that is killed.
const std::string h2o_server = (::geteuid() == 0 ? "user: root"s : ""s) + R"(
num-threads: 1
crash-handler: ""
error-log: /dev/null
listen: {{host: 127.0.0.1, port: {port}, ssl: {{certificate-file: {pem}, key-file: {pem}, ocsp-update-interval: 0}}}}
hosts: {{default: {{paths: {{/: {{proxy.reverse.url: "http://127.0.0.1:{behind}/"}}}}}}}}
)";

TEST_CASE("real servers are called over TLS in each version of HTTP, also after a restart") {
    using command = std::vector<std::string>;
    const std::vector<std::pair<command, std::string>> servers{
        {command{SLUICE_NODE, "{file}"}, node_server},
        {command{SLUICE_PYTHON, "{file}"}, python_server},
        {command{SLUICE_HAPROXY, "-db", "-f", "{file}"}, haproxy_server},
#ifdef SLUICE_H2O
        {command{SLUICE_H2O, "-c", "{file}"}, h2o_server},
#endif
    };
    for (const auto& [program, file] : servers) {
        const std::string name = program[0];
        CAPTURE(name);
        real_program remote{program, file};
        for (const char* version : {"auto", "1.1"}) {
            calling_server server{"https://localhost:" + std::to_string(remote.port),
                                  {{"upstreams.other.tls.ca_file", remote.root_file()},
                                   {"upstreams.other.http_version", version}}};
            server.start();
            expect_echoes(server.other);
            expect_echoes(server.other);
            remote.restart();
            wait_until([&] { return server.upstream_metric("connections") == 0; });
            expect_echoes(server.other);
        }
    }
}

TEST_CASE("an answer without a length fails if it is cut off within a record of TLS") {
    const real_program remote{{SLUICE_PYTHON, "{file}"}, python_server};
    calling_server server{"https://localhost:" + std::to_string(remote.port),
                          {{"upstreams.other.tls.ca_file", remote.root_file()}}};
    server.start();
    CHECK(failure_of(server.other.get("/")) == upstream_failure::broken);
}

TEST_CASE("calls pass real HTTP and SOCKS proxies with a password, and a wrong one is named") {
    using command = std::vector<std::string>;
    const command tinyproxy{SLUICE_TINYPROXY, "-d", "-c", "{file}"};
    const command microsocks{"sh", "-c",
                             "exec " SLUICE_MICROSOCKS " -i 127.0.0.1 -p {port} -u ada -P pw 2>/dev/null"};
    for (const auto& [program, scheme, is_secure, version] : {std::tuple{tinyproxy, "http", false, "auto"},
                                                              {tinyproxy, "http", true, "auto"},
                                                              {tinyproxy, "http", false, "2"},
                                                              {microsocks, "socks5", true, "auto"},
                                                              {microsocks, "socks5h", false, "auto"},
                                                              {microsocks, "socks5h", false, "2"}}) {
        const std::string name = fmt::format("{} {} {}", scheme, is_secure, version);
        CAPTURE(name);
        const real_program proxy{program, "Port {port}\nListen 127.0.0.1\nBasicAuth ada pw\n", is_secure};
        const std::string url =
            (is_secure ? "https://localhost:" : "http://127.0.0.1:") + std::to_string(proxy.behind->port());
        for (const std::string password : {"%70w", "wrong"}) {
            calling_server server{
                url,
                {{"upstreams.other.proxy",
                  fmt::format("{}://ada:{}@127.0.0.1:{}", scheme, password, proxy.port)},
                 {"upstreams.other.http_version", version},
                 is_secure ? options::assignment{"upstreams.other.tls.ca_file", proxy.root_file()}
                           : one_worker}};
            server.start();
            if (password != "wrong") {
                expect_echoes(server.other);
            } else {
                CHECK(server.fetch("/call/hello").status == 502);
                CHECK(server.logged.count("the proxy has") + server.logged.count("gave the status 40") == 1);
            }
        }
    }
}

}  // namespace
}  // namespace sluice::testing
