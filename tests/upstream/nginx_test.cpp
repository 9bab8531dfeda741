#include <set>

#include <fmt/format.h>

#include "calling_server.hpp"
#include "protocols/tls_tools.hpp"
#include "support/child_process.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

/// A real nginx in front of a `test_server`. Its `/about` names the protocol, the connection and the client.
class nginx {
public:
    /// `listening` follows the port.
    explicit nginx(const std::string& listening, const std::string& more = {},
                   const char* other_names = nullptr) {
        behind.start();
        const identity server{"localhost", &root, other_names};
        const identity client{"caller", &root};
        files.write("root.pem", root.certificate_pem());
        files.write("server.pem", server.certificate_pem() + server.key_pem());
        files.write("client.pem", client.certificate_pem() + client.key_pem());
        std::string spools;
        for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
            spools += fmt::format("{}_temp_path {};", kind, files.path());
        }
        files.write("nginx.conf", fmt::format(R"(
            daemon off; master_process off; pid {0}/pid; events {{}}
            http {{ access_log off; client_max_body_size 0; {1}
                server {{
                    listen 127.0.0.1:{2} {3};
                    ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_client_certificate root.pem;
                    {4}
                    location /about {{ return 200 "$server_protocol $connection $ssl_client_s_dn"; }}
                    location / {{ proxy_pass {5}; }}
                }}
            }})",
                                              files.path(), spools, port, listening, more, behind.url()));
        process_.emplace(
            std::vector<std::string>{SLUICE_NGINX, "-e", "/dev/null", "-c", files / "nginx.conf"});
        wait_until([this] { return std::filesystem::exists(files / "pid"); });
    }

    [[nodiscard]] std::string url(const std::string& start = "https://localhost") const {
        return start + ':' + std::to_string(port);
    }
    [[nodiscard]] options::assignment trusted() const {
        return {"upstreams.other.tls.ca_file", files / "root.pem"};
    }

    void send(int signal) const { process_->send(signal); }

    test_server behind;
    temporary_folder files;
    identity root{"root"};
    std::uint16_t port = free_port();

private:
    std::optional<child_process> process_;
};

std::vector<std::string> call_at_once(upstream& other, const std::string& method, const std::string& path,
                                      int count) {
    std::vector<task<std::string>> calls;
    for (int index = 0; index < count; ++index) {
        outgoing_request asked{method, "/{}", path};
        asked.set_body(method == "GET" ? "" : std::to_string(index));
        calls.push_back(other.send<std::string>(std::move(asked)));
    }
    return sync_wait(when_all(std::move(calls)));
}

TEST_CASE("calls to nginx over TLS share one HTTP/2 connection") {
    const nginx remote{"ssl http2"};
    calling_server server{remote.url(), {remote.trusted()}};
    server.start();
    const std::vector<std::string> answers = call_at_once(server.other, "GET", "about", 20);
    CHECK(answers.front().starts_with("HTTP/2.0 "));
    CHECK(std::set(answers.begin(), answers.end()).size() == 1);
}

TEST_CASE("large and streamed bodies pass nginx in every version of HTTP") {
    for (const auto& [listening, version, protocol] : {std::tuple{"ssl http2"s, "auto", "HTTP/2.0"},
                                                       {"ssl http2", "1.1", "HTTP/1.1"},
                                                       {"ssl", "auto", "HTTP/1.1"},
                                                       {"http2", "2", "HTTP/2.0"}}) {
        CAPTURE(listening);
        const nginx remote{listening};
        const bool is_secure = listening.starts_with("ssl");
        calling_server server{
            is_secure ? remote.url() : remote.url("http://127.0.0.1"),
            {is_secure ? remote.trusted() : one_worker, {"upstreams.other.http_version", version}}};
        CHECK(server.fetch("/call/about").body.starts_with(protocol));
        const std::string large(3'000'000, 'x');
        CHECK(server.connect().post("/call/echo", large).body.size() == large.size());

        outgoing_request asked{"PUT", "/echo"};
        asked.set_stream([left = 30]() mutable {
            return left-- > 0 ? std::optional{std::string(100'000, 'x')} : std::nullopt;
        });
        upstream_stream echoed = sync_wait(server.other.send<upstream_stream>(asked));
        std::size_t size = 0;
        while (const std::optional<std::string> piece = sync_wait(echoed.next())) {
            size += piece->size();
        }
        CHECK(size == large.size());
    }
}

TEST_CASE("a POST that nginx has refused, as it retires an HTTP/2 connection, is sent on the next") {
    const nginx remote{"ssl http2", "keepalive_requests 10;"};
    calling_server server{remote.url(), {remote.trusted()}};
    server.start();
    for (int round = 0; round < 5; ++round) {
        CHECK(call_at_once(server.other, "POST", "echo", 7).back() == "6");
    }
}

TEST_CASE("an HTTP/2 connection that has gone silent is not used again, and a stream shares none") {
    const nginx remote{"ssl http2"};
    calling_server server{remote.url(), {remote.trusted()}, clock_kind::manual};
    const std::string first = server.fetch("/call/about").body;
    CHECK(server.fetch("/call/about").body == first);
    remote.send(SIGSTOP);
    http_client stuck = server.begin("/call/about");
    server.advance(10s);
    CHECK(stuck.read().status == 504);
    remote.send(SIGCONT);
    const std::string later = server.fetch("/call/about").body;
    CHECK((later.starts_with("HTTP/2.0") && later != first));

    upstream_stream streamed = sync_wait(server.other.get<upstream_stream>("/about"));
    CHECK(sync_wait(streamed.next()).value_or("").starts_with("HTTP/1.1"));
}

TEST_CASE("a wrong certificate fails a call at once") {
    const nginx remote{"ssl http2"};
    remote.files.write("stranger.pem", identity{"root"}.certificate_pem());
    const auto check_untrusted = [](const std::string& url, const options::assignment& setting) {
        calling_server server{url, {setting}};
        CHECK(server.fetch("/call/about").body == R"({"title":"Bad Gateway","status":502})");
        CHECK(server.attempts("untrusted") == 1);
        CHECK(server.logged.count("at the upstream 'other' failed: ") == 1);
    };
    check_untrusted(remote.url(), one_worker);
    check_untrusted(remote.url(), {"upstreams.other.tls.ca_file", remote.files / "stranger.pem"});
    check_untrusted(remote.url("https://127.0.0.1"), remote.trusted());
}

TEST_CASE("a name is sent with SNI, and an address is not, but must be in the certificate") {
    const nginx remote{
        "ssl",
        R"(location /name { return 200 "[$ssl_server_name] $ssl_session_reused"; keepalive_timeout 0; })",
        "IP:127.0.0.1,DNS:*.a.test"};
    calling_server by_name{remote.url("https://b.a.test"),
                           {remote.trusted(), {"upstreams.other.http_version", "1.1"}}};
    CHECK(by_name.fetch("/call/name").body == "[b.a.test] .");
    CHECK(by_name.fetch("/call/name").body == "[b.a.test] r");
    CHECK(calling_server{remote.url("https://127.0.0.1"), {remote.trusted()}}.fetch("/call/name").body ==
          "[] .");
    CHECK(calling_server{remote.url("https://c.b.a.test"), {remote.trusted()}}.fetch("/call/name").status ==
          502);
}

TEST_CASE("the system's authorities are trusted from a bundle alone, also after a redirect from http") {
    const nginx remote{"ssl"};
    test_server plain;
    plain.get("/moved", [&remote] { return redirect(remote.url() + "/hello"); });
    plain.start();
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment now
    ::setenv("SSL_CERT_FILE", (remote.files / "root.pem").c_str(), 1);
    CHECK(calling_server{remote.url()}.fetch("/call/hello").body == "hello");
    calling_server server{plain.url()};
    server.start();
    outgoing_request asked{"GET", "/moved"};
    asked.follow_redirects = true;
    CHECK(sync_wait(server.other.send<std::string>(asked)) == "hello");
    ::unsetenv("SSL_CERT_FILE");
    // NOLINTEND(concurrency-mt-unsafe)
}

TEST_CASE("a client certificate reaches nginx, and a reload renews it") {
    const nginx remote{"ssl http2", "ssl_verify_client on;"};
    calling_server server{
        remote.url(), {remote.trusted(), {"upstreams.other.tls.certificate", remote.files / "client.pem"}}};
    CHECK(server.fetch("/call/about").body.ends_with("CN=caller"));
    const identity renewed{"renewed", &remote.root};
    remote.files.write("client.pem", renewed.certificate_pem() + renewed.key_pem());
    server.reload();
    CHECK(server.fetch("/call/about").body.ends_with("CN=renewed"));
}

}  // namespace
}  // namespace sluice::testing
