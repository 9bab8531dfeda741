#include "calling_server.hpp"
#include "support/child_process.hpp"
#include "support/settings_file.hpp"
#include "test_resolver.hpp"

namespace sluice::testing {
namespace {

const options::assignment no_retries{"upstreams.other.retries", 0};

TEST_CASE("calls share a connection, and carry the fields of the settings") {
    const scripted_upstream remote;
    calling_server server{
        remote.url(),
        {{"upstreams.other.headers", std::vector{"X-Key: k, 1"s, "Accept: a/b"s, "X-Tag: a"s, "X-Tag: b"s}}}};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    const std::string first = read_request(caller);
    CHECK(first.starts_with("GET /a HTTP/1.1\r\n"));
    CHECK(field_in(first, "X-Key") == "k, 1");
    CHECK(field_in(first, "Accept") == "a/b");
    CHECK(has(first, "X-Tag: a\r\nX-Tag: b\r\n"));
    CHECK_FALSE(has(first, "Content-"));
    caller.send(answer_text(200, "one"));
    CHECK(client.read().body == "one");

    client.send(request_text("POST", "/call/b", "", std::string(2'000'000, 'x')));
    const std::string second = read_request(caller);
    CHECK(field_in(second, "Content-Type") == "application/octet-stream");
    CHECK_FALSE(has(second, "Expect"));
    caller.send(answer_text(200, "two"));
    CHECK(client.read().body == "two");
    CHECK(server.upstream_metric("connections") == 1);
    CHECK_FALSE(has(server.settings().to_toml(), "X-Key"));
}

TEST_CASE("the query of an upstream's URL is added to that of every call") {
    calling_server server{"http://a.test/v1/?api-version=2024-06-01&key=a%2Fb"};
    server.other.replace_with([](const outgoing_request& asked) { return asked.target(); });
    server.start();
    CHECK(sync_wait(server.other.get<std::string>("/a")) == "/v1/a?api-version=2024-06-01&key=a%2Fb");
    CHECK(sync_wait(server.other.get<std::string>("/a?q={}", 1)) ==
          "/v1/a?q=1&api-version=2024-06-01&key=a%2Fb");
}

TEST_CASE("a refused connection and an unknown name are a 502, after the retries") {
    set_addresses("unknown.test", {});
    for (const std::string& url :
         {"http://127.0.0.1:" + std::to_string(free_port()), "http://unknown.test"s}) {
        calling_server server{url};
        const http_response answer = server.fetch("/call/a");
        CHECK(answer.body == R"({"title":"Bad Gateway","status":502})");
        CHECK(server.attempts("unreachable") == 3);
        CHECK(server.logged.count("GET /{...} at the upstream 'other' failed") == 1);
    }
}

TEST_CASE("a reset in the middle of a body repeats a GET, and never a POST") {
    const scripted_upstream remote;
    calling_server server{remote.url()};
    const auto break_off = [&remote] {
        http_client caller = remote.accept();
        read_request(caller);
        caller.send("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf");
        caller.reset();
    };
    http_client posting = server.begin("/call/a", "POST", "body");
    break_off();
    CHECK(posting.read().status == 502);
    CHECK_FALSE(remote.has_caller());

    http_client getting = server.begin("/call/a");
    break_off();
    http_client again = remote.accept();
    read_request(again);
    again.send(answer_text(200, "whole"));
    CHECK(getting.read().body == "whole");
    CHECK(server.attempts("broken") == 2);
}

TEST_CASE("a pooled connection that has gone stale") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {no_retries}};
    http_client client = server.begin("/call/first");
    http_client pooled = remote.accept();
    read_request(pooled);
    pooled.send(answer_text(200));
    client.read();
    const auto answer_on_new_connection = [&] {
        http_client fresh = remote.accept();
        read_request(fresh);
        fresh.send(answer_text(200, "fresh"));
        CHECK(client.read().body == "fresh");
    };

    SUBCASE("is not used if it closed while it was idle") {
        pooled.close();
        client.send(request_text("POST", "/call/a", "", "body"));
        answer_on_new_connection();
    }
    SUBCASE("is replaced if it closes as a GET arrives") {
        client.send(request_text("GET", "/call/a"));
        read_request(pooled);
        pooled.close();
        answer_on_new_connection();
    }
    SUBCASE("fails a POST if it closes as that arrives, as the upstream may have acted") {
        client.send(request_text("POST", "/call/a", "", "body"));
        read_request(pooled);
        pooled.close();
        CHECK(client.read().status == 502);
        CHECK(server.attempts("broken") == 1);
    }
}

TEST_CASE("a connection that is given up while it is being made is no longer counted") {
    const scripted_upstream remote{0};
    const http_client fills_backlog{remote.port};
    calling_server server{remote.url()};
    http_client leaving = server.begin("/call/a");
    wait_until([&] { return server.upstream_metric("connections") == 1; });
    leaving.half_close();
    CHECK(leaving.read().status == 499);
    wait_until([&] { return server.upstream_metric("connections") == 0; });
}

TEST_CASE("a POST keeps off a connection that the upstream is about to close") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    const auto post_on_new_connection = [&](std::string_view fields) {
        http_client client = server.begin("/call/a", "POST", "body");
        http_client caller = remote.accept();
        read_request(caller);
        caller.send(answer_text(200, "", fields));
        CHECK(client.read().status == 200);
        return caller;
    };
    std::optional<http_client> idle;
    SUBCASE("as it has said") {
        idle.emplace(post_on_new_connection("Keep-Alive: timeout=5, max=100\r\n"));
    }
    SUBCASE("as it has done before") {
        http_client earlier = post_on_new_connection("");
        server.advance(5s);
        earlier.close();
        wait_until([&] { return server.upstream_metric("connections") == 0; });
        idle.emplace(post_on_new_connection(""));
    }
    server.advance(4s);
    post_on_new_connection("");
    CHECK(idle->closed_by_server());
}

TEST_CASE("an idle connection is closed before a balancer would drop it") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    read_request(caller);
    caller.send(answer_text(200));
    client.read();
    server.advance(49s);
    CHECK(caller.is_quiet());
    server.advance(1s);
    CHECK(caller.closed_by_server());
}

TEST_CASE("SOCKS4 is given the server's address, and SOCKS4a its name") {
    for (const auto& [scheme, expected] : {std::pair{"socks4", "\4\1\0\x51\x7f\0\0\1ada\0"s},
                                           {"socks4a", "\4\1\0\x51\0\0\0\1ada\0inside.test\0"s}}) {
        const scripted_upstream proxy;
        calling_server server{"http://inside.test:81",
                              {{"upstreams.other.proxy", scheme + "://ada@"s + proxy.url().substr(7)}}};
        http_client client = server.begin("/call/a");
        http_client caller = proxy.accept();
        CHECK(caller.read_bytes(expected.size()) == expected);
        caller.send("\0\x5A\0\0\0\0\0\0"s);
        CHECK(read_request(caller).starts_with("GET /a HTTP/1.1\r\nHost: inside.test:81\r\n"));
        caller.send(answer_text(200, "by proxy"));
        CHECK(client.read().body == "by proxy");
    }
}

TEST_CASE("a proxy is used only if the settings name it") {
    const scripted_upstream proxy;
    calling_server server{"http://inside.test:81",
                          {{"upstreams.other.proxy", "http://ada:pw@" + proxy.url().substr(7)}}};
    http_client client = server.begin("/call/a");
    http_client caller = proxy.accept();
    const std::string sent = read_request(caller);
    CHECK(sent.starts_with("GET http://inside.test:81/a "));
    CHECK(field_in(sent, "Proxy-Authorization") == "Basic YWRhOnB3");
    caller.send(answer_text(200, "by proxy"));
    CHECK(client.read().body == "by proxy");
    CHECK_FALSE(has(server.settings().to_toml(), "ada"));
}

TEST_CASE("redirects are followed only on request, and credentials stay with their host") {
    test_server elsewhere;
    test_server remote;
    elsewhere.get("/back", [&remote] { return redirect(remote.url() + "/fields"); });
    elsewhere.start();
    remote.route("GET, POST", "/to/{code}", [](const request& req) {
        return redirect(*req.query("place"), static_cast<status>(req.param<int>("code")));
    });
    remote.get("/loop", [] { return redirect("loop"); });
    remote.start();
    calling_server server{remote.url(), {{"upstreams.other.headers", "X-Key: secret"}}};
    server.start();
    const auto follow = [&](std::string_view method, int code, const std::string& place) {
        outgoing_request asked{method, "/to/{}?place={}", code, place};
        asked.follow_redirects = true;
        asked.set_header("Authorization", "Bearer secret");
        asked.set_body("sent");
        return server.other.send<std::string>(std::move(asked));
    };

    CHECK(sync_wait(server.other.get("/to/302?place=/hello")).code() == status::found);
    const std::string at_home = sync_wait(follow("GET", 302, "../fields"));
    CHECK((has(at_home, "X-Key=secret") && has(at_home, "Bearer secret")));
    const std::string abroad = sync_wait(follow("GET", 307, elsewhere.url() + "/fields"));
    CHECK((has(abroad, "Host=") && !has(abroad, "secret")));
    CHECK_FALSE(has(sync_wait(follow("GET", 302, elsewhere.url() + "/back")), "secret"));
    CHECK(sync_wait(follow("GET", 302, "/x/../say/a%2Fb%20é")) == "a/b é");
    CHECK(sync_wait(follow("POST", 308, "/echo")) == "sent");
    CHECK(sync_wait(follow("POST", 303, "/hello")) == "hello");
    CHECK(failure_of(follow("GET", 302, "/loop")) == upstream_failure::invalid);
    CHECK(failure_of(follow("GET", 302, "ftp://127.0.0.1/")) == upstream_failure::invalid);
}

TEST_CASE("an upstream follows a reload, and a call that has begun ends where it began") {
    const scripted_upstream old_place;
    test_server new_place;
    new_place.start();
    calling_server server{"", {{"upstreams.other.url", old_place.url()}}};
    http_client early = server.begin("/call/hello");
    http_client caller = old_place.accept();
    read_request(caller);

    CHECK_THROWS_AS(server.reload(test_settings({{"upstreams.other.url", "nowhere"}})), config_error);
    server.reload(test_settings({{"upstreams.other.url", new_place.url()}}));
    CHECK(server.fetch("/call/hello").body == "hello");
    caller.send(answer_text(200, "old"));
    CHECK(early.read().body == "old");
    CHECK(caller.closed_by_server());
    CHECK(server.logged.count("need a restart") == 0);
}

TEST_CASE("a mistake in an upstream's settings names its key") {
    const settings_file not_pem{"text"};
    const std::vector<std::tuple<std::string, std::string, std::string>> mistakes{
        {"url", "", "it must be given"},
        {"url", "prices:8080", "http:// or https://"},
        {"url", "127.0.0.1", "http:// or https://"},
        {"url", "http://ada:pw@prices", "cannot have a user"},
        {"url", "http://prices:99999", "from 1 to 65535"},
        {"url", "http://prices:http/a", "port"},
        {"headers", "X-Key=1", "Name: value"},
        {"proxy", "ftp://proxy", "socks5h://"},
        {"tls.ca_file", not_pem.path(), "has no CERTIFICATE"},
        {"tls.certificate", not_pem.folder() + "/missing", "cannot read"}};
    for (const auto& [key, value, expected] : mistakes) {
        const std::string whole_key = "upstreams.other." + key;
        calling_server server{"https://prices.test", {{whole_key, value}}};
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{whole_key.c_str()}, config_error);
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{expected.c_str()}, config_error);
    }
}

}  // namespace
}  // namespace sluice::testing
