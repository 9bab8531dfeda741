#include "calling_server.hpp"
#include "support/temporary_folder.hpp"
#include "test_resolver.hpp"

namespace sluice::testing {
namespace {

/// A name with two addresses, on a manual clock.
struct two_addresses {
    two_addresses() { set_addresses("pair.test", {"127.0.0.1", "127.0.0.2"}); }

    /// Gives the connection, on which the call is still unanswered.
    http_client expect_call_at(const scripted_upstream& place) {
        clients.push_back(server.begin("/call/a"));
        http_client caller = place.accept();
        read_request(caller);
        return caller;
    }

    void answer(http_client& caller, int status = 200) {
        caller.send(answer_text(status));
        CHECK(clients.back().read().status == status);
    }

    void call_again(http_client& caller, int status = 200) {
        clients.push_back(server.begin("/call/a"));
        read_request(caller);
        answer(caller, status);
    }

    std::optional<scripted_upstream> first{std::in_place, 0};
    const std::uint16_t port = first->port;
    scripted_upstream second{128, "127.0.0.2", port};
    calling_server server{
        "http://pair.test:" + std::to_string(port), {{"upstreams.other.retries", 0}}, clock_kind::manual};
    std::vector<http_client> clients;
};

TEST_CASE_FIXTURE(two_addresses, "calls go to the address with the fewest in flight") {
    http_client slow = expect_call_at(*first);
    http_client quick = expect_call_at(second);
    answer(quick);
    for (int count = 0; count < 3; ++count) {
        call_again(quick);
    }
    CHECK_FALSE(first->has_caller());
}

TEST_CASE_FIXTURE(two_addresses, "an address that refuses is skipped, even by a POST, until it is back") {
    first.reset();
    clients.push_back(server.begin("/call/a", "POST", "body"));
    http_client caller = second.accept();
    CHECK(read_request(caller).ends_with("body"));
    answer(caller);
    first.emplace(0, "127.0.0.1", port);
    call_again(caller);
    CHECK_FALSE(first->has_caller());

    server.advance(1s);
    call_again(caller);
    http_client back = first->accept();
    server.settle();
    call_again(back);
}

TEST_CASE_FIXTURE(two_addresses, "an address that does not answer is left after a quarter of a second") {
    const http_client fills_backlog{port};
    clients.push_back(server.begin("/call/a"));
    wait_until([&] { return server.upstream_metric("connections") == 1; });
    server.advance(249ms);
    CHECK_FALSE(second.has_caller());
    server.advance(1ms);
    http_client caller = second.accept();
    read_request(caller);
    answer(caller);
    call_again(caller);
    call_again(caller);
}

TEST_CASE_FIXTURE(two_addresses, "an address that gives only errors does not attract the calls") {
    http_client failing = expect_call_at(*first);
    answer(failing, 503);
    http_client working = expect_call_at(second);
    answer(working);
    for (int count = 0; count < 4; ++count) {
        call_again(failing, 503);
        call_again(working);
    }
    call_again(working);
    call_again(working);
}

TEST_CASE_FIXTURE(two_addresses, "calls follow a name that moves, while the old address still answers") {
    set_addresses("pair.test", {"127.0.0.1"});
    http_client old = expect_call_at(*first);
    answer(old);
    set_addresses("pair.test", {"127.0.0.2"});
    server.advance(9s);
    call_again(old);
    server.advance(1s);
    call_again(old);
    CHECK(old.closed_by_server());
    http_client moved = expect_call_at(second);
    answer(moved);
}

TEST_CASE_FIXTURE(two_addresses, "a look-up that has failed is made again within a second") {
    set_addresses("pair.test", {});
    CHECK(server.fetch("/call/a").status == 502);
    CHECK(server.logged.count("cannot find pair.test") == 1);
    set_addresses("pair.test", {"127.0.0.2"});
    server.advance(250ms);
    http_client caller = expect_call_at(second);
    answer(caller);
}

TEST_CASE_FIXTURE(two_addresses, "a look-up that hangs holds up no request, no later look-up, and no stop") {
    gate& resolver = hold_lookups("pair.test");
    http_client leaving = server.begin("/call/a");
    clients.push_back(server.begin("/call/a"));
    resolver.wait_for_arrivals(1);
    CHECK(server.fetch("/hello").body == "hello");
    leaving.half_close();
    CHECK(leaving.read().status == 499);

    set_addresses("pair.test", {"127.0.0.2"});
    server.advance(1s);
    http_client caller = second.accept();
    read_request(caller);
    answer(caller);
    clients.clear();
    server.stop();
    server.wait();
    resolver.open();
}

TEST_CASE_FIXTURE(two_addresses, "while look-ups hang, a stream of calls goes on to the old addresses") {
    set_addresses("pair.test", {"127.0.0.2"});
    http_client caller = expect_call_at(second);
    answer(caller);
    gate& resolver = hold_lookups("pair.test");
    server.advance(31s);
    clients.clear();
    for (int count = 0; count < 9; ++count) {
        clients.push_back(server.begin("/call/a"));
        server.advance(300ms);
    }
    CHECK(read_request(caller).starts_with("GET /a"));
    resolver.open();
}

TEST_CASE("redirects can lead to any number of hosts") {
    test_server remote;
    remote.get("/to/{host}", [&](path<"host"> host) {
        return redirect("http://" + *host + ".test:" + std::to_string(remote.port()) + "/hello");
    });
    remote.start();
    calling_server server{remote.url()};
    server.start();
    for (int host = 0; host < 40; ++host) {
        outgoing_request asked{"GET", "/to/host{}", host};
        asked.follow_redirects = true;
        CHECK(sync_wait(server.other.send<std::string>(asked)) == "hello");
    }
}

TEST_CASE("a name with an IPv6 address reaches a server that has only IPv4") {
    test_server remote;
    remote.start();
    set_addresses("both.test", {"::1", "127.0.0.1"});
    calling_server server{"http://both.test:" + std::to_string(remote.port()),
                          {{"upstreams.other.retries", 0}}};
    CHECK(server.connect().post("/call/echo", "once").body == "once");
}

TEST_CASE("a Unix socket is an upstream, however it is written") {
    const temporary_folder folder;
    const std::string socket = folder / "app.sock";
    test_server remote{{{"server.unix_socket", socket}}};
    remote.get("/v1/moved", [] { return redirect("/hello"); });
    remote.start();
    for (const std::string& url : {"unix:" + socket, "unix://" + socket, "http://unix:" + socket + ":/"}) {
        calling_server server{url};
        CHECK(server.fetch("/call/fields").mentions("Host=localhost;"));
        CHECK(server.fetch("/call/bytes/3000000").body.size() == 3'000'000);
    }
    calling_server server{"unix:" + socket + ":/v1"};
    server.start();
    outgoing_request asked{"GET", "/moved"};
    asked.follow_redirects = true;
    CHECK(sync_wait(server.other.send<std::string>(asked)) == "hello");
}

}  // namespace
}  // namespace sluice::testing
