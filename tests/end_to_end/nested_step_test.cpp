#include <future>
#include <set>

#include <sluice/sluice.hpp>
#include <sluice/threadpool/priority_pool.hpp>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

/// A heavy route on the executor `from`. It waits at the gate, and then awaits a step on the executor `to`.
void add_caller(test_server& server, const std::string& from, const std::string& to, gate& before_step,
                per_request<std::string> affinity = {}) {
    server.get("/" + from, {.executor = from, .affinity = std::move(affinity)},
               [&before_step, &target = server.executor(to)]() -> task<> {
                   before_step.pass();
                   co_await target.run([] {});
               });
}

std::multiset<int> read_statuses(std::vector<http_client>& clients) {
    std::multiset<int> statuses;
    for (http_client& client : clients) {
        const http_response answer = client.read();
        CHECK((answer.status == 204 || answer.mentions("deadlock")));
        statuses.insert(answer.status);
    }
    return statuses;
}

TEST_CASE("the steps of one request are charged for its body once") {
    test_server server{{one_worker}};
    worker_hold hold{server};
    server.post("/fan-out", [&]() -> task<> {
        std::vector<task<>> steps;
        while (steps.size() < 100) {
            steps.push_back(server.executor().run([] {}));
        }
        co_await when_all(std::move(steps));
    });
    hold.take();
    http_client client = server.begin("/fan-out", "POST", std::string(3_MiB, 'x'));
    wait_until([&] { return server.executor().waiting() == 100 || server.jobs("refused_bytes") > 0; });
    const double charged = server.metric(R"(sluice_executor_queue_bytes{executor="default"})");
    CHECK(charged >= 3_MiB);
    CHECK(charged < 4_MiB);
    hold.release();
    CHECK(client.read().status == 204);
}

TEST_CASE("a heavy handler's step is submitted by the I/O thread, and the handler resumes on its worker") {
    threadpool::priority_pool pool{{.threads = 1}};
    std::promise<std::string> submitter;
    test_server server{{one_worker, {"executors.models.backend", "own"}}};
    server.backends().add("own", 1, [&](ticket work) {
        submitter.set_value(own_thread_name());
        pool.post(0, std::move(work));
    });
    server.get("/nested", {.executor = "default"},
               [&models = server.executor("models")]() -> task<std::string> {
                   try {
                       co_await models.run([] { throw std::range_error{"from the step"}; });
                   } catch (const std::range_error&) {
                       co_return own_thread_name();
                   }
                   co_return "no exception";
               });
    CHECK(server.fetch("/nested").body == "default-0");
    CHECK(submitter.get_future().get() == "sluice-io-0");
}

TEST_CASE("handlers that hold every worker and await each other's executors do not hang") {
    for (const std::size_t threads : {1U, 3U}) {
        for (const std::vector<std::string>& ring :
             {std::vector{"a"s, "b"s}, std::vector{"a"s, "b"s, "c"s}}) {
            CAPTURE(threads);
            test_server server{{{"executors.a.threads", threads},
                                {"executors.b.threads", threads},
                                {"executors.c.threads", threads}}};
            gate& all_held = server.make_gate();
            for (std::size_t index = 0; index < ring.size(); ++index) {
                add_caller(server, ring[index], ring[(index + 1) % ring.size()], all_held);
            }
            std::vector<http_client> clients;
            while (clients.size() < threads * ring.size()) {
                clients.push_back(server.begin("/" + ring[clients.size() % ring.size()]));
            }
            all_held.wait_for_arrivals(clients.size());
            all_held.open();
            const std::multiset<int> statuses = read_statuses(clients);
            CHECK(statuses.count(503) >= 1);
            CHECK(statuses.count(204) >= 1);
        }
    }
}

TEST_CASE("handlers may await each other's executors while a worker is left") {
    test_server server{{{"executors.a.threads", 1}, {"executors.b.threads", 2}}};
    gate& both_held = server.make_gate();
    add_caller(server, "a", "b", both_held);
    add_caller(server, "b", "a", both_held);
    std::vector<http_client> clients;
    clients.push_back(server.begin("/a"));
    clients.push_back(server.begin("/b"));
    both_held.wait_for_arrivals(2);
    both_held.open();
    CHECK(read_statuses(clients).count(204) == 2);
}

TEST_CASE("steps that affinity queues behind each other's handlers do not hang") {
    test_server server{{{"executors.a.backend", "sharded"},
                        {"executors.a.threads", 2},
                        {"executors.b.backend", "sharded"},
                        {"executors.b.threads", 2}},
                       clock_kind::manual};
    gate& both_held = server.make_gate();
    add_caller(server, "a", "b", both_held, "same"s);
    add_caller(server, "b", "a", both_held, "same"s);
    std::vector<http_client> clients;
    clients.push_back(server.begin("/a"));
    clients.push_back(server.begin("/b"));
    both_held.wait_for_arrivals(2);
    both_held.open();
    wait_until([&] { return server.executor("a").waiting() + server.executor("b").waiting() == 2; });
    server.advance(5s);
    CHECK(read_statuses(clients) == std::multiset{204, 503});
}

TEST_CASE("a step on the inline backend stays on the worker of the handler that awaits it") {
    test_server server{{{"executors.direct.backend", "inline"}}};
    server.get("/where", {.executor = "default"},
               [&direct = server.executor("direct")]() -> task<std::string> {
                   co_return co_await direct.run(own_thread_name);
               });
    CHECK(server.fetch("/where").body.starts_with("default"));
}

}  // namespace
}  // namespace sluice::testing
