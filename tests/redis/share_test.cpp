#include "cluster.hpp"

namespace sluice::testing {
namespace {

/// A request to `/held/{name}` from the client of that address.
http_client send_as(test_server& front, const std::string& address, const std::string& name,
                    const std::string& more_headers = "") {
    http_client client = front.connect();
    client.send(request_text("GET", "/held/" + name, "X-Forwarded-For: " + address + "\r\n" + more_headers));
    return client;
}

std::unique_ptr<test_server> behind_proxy(std::unique_ptr<test_server> front) {
    front->use(trusted_proxies({.networks = {"127.0.0.1"}}));
    return front;
}

TEST_CASE_FIXTURE(cluster, "a client's share is the same through any number of fronts") {
    add_worker();
    const std::array fronts{behind_proxy(make_front()), behind_proxy(make_front())};
    std::vector<http_client> clients;
    for (const std::string name : {"a0", "a1", "a2", "a3", "a4"}) {
        clients.push_back(send_as(*fronts[clients.size() % 2], "192.0.2.1", name));
        await_entries(static_cast<int>(clients.size()));
    }
    clients.push_back(send_as(*fronts[0], "192.0.2.2", "b"));
    await_entries(6);
    for (const std::string name : {"a0", "b", "a1", "a2", "a3", "a4"}) {
        await_begin(name);
        release(name);
    }
    for (http_client& client : clients) {
        CHECK(client.read().status == 200);
    }
}

TEST_CASE_FIXTURE(cluster, "a front refuses what cannot finish behind the other fronts' jobs") {
    add_worker();
    const auto busy = make_front();
    const auto quiet = make_front();
    const std::array waiting{busy->begin("/held/a"), busy->begin("/held/a"), busy->begin("/held/a")};
    await_entries(3);
    redis({"HSET", "sluice:default:shares", "cost", "20000"});
    CHECK(send_as(*quiet, "", "late", "grpc-timeout: 50S\r\n").read().header("Refusal-Reason") == "deadline");
    http_client in_time = send_as(*quiet, "", "a", "grpc-timeout: 100S\r\n");
    await_entries(4);
    release("a");
    CHECK(in_time.read().status == 200);
}

TEST_CASE_FIXTURE(cluster, "a lower level gets its least share") {
    add_worker();
    const auto front = make_front({{"executors.default.min_share_percent", 20}});
    std::vector<http_client> clients;
    clients.push_back(front->begin("/urgent/first"));
    await_begin("first");
    for (const char* target : {"/held/low", "/urgent/a", "/urgent/b"}) {
        clients.push_back(front->begin(target));
    }
    wait_until([&] { return redis({"XLEN", "sluice:default:queue:3"}) == "2"; });
    release("first");
    for (const std::string name : {"a", "low", "b"}) {
        await_begin(name);
        release(name);
    }
}

}  // namespace
}  // namespace sluice::testing
