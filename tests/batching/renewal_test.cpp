#include <atomic>
#include <thread>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

struct model_stock {
    std::atomic<int> version = 1;
    std::atomic<int> alive = 0;
    std::atomic<int> most_alive = 0;
};

struct counted_model {
    explicit counted_model(model_stock& of) : stock{&of}, version{of.version} {
        const int now = ++of.alive;
        of.most_alive = std::max(of.most_alive.load(), now);
    }
    ~counted_model() { --stock->alive; }
    counted_model(const counted_model&) = delete;
    counted_model& operator=(const counted_model&) = delete;

    model_stock* stock;
    int version;
    int steps = 0;
};

TEST_CASE("a renewal has one extra object, and a running job keeps its own") {
    for (const char* backend : {"priority", "sharded", "host"}) {
        CAPTURE(backend);
        model_stock stock;
        test_server server{{{"executors.default.backend", backend}}};
        gate& held = server.make_gate();
        const auto model = server.executor().per_worker([&] { return counted_model{stock}; });
        server.get("/version", {.executor = "default"}, [model, &held] {
            const counted_model& own = *model;
            held.pass();
            return json{10 * own.version + model->version};
        });
        server.get("/light", [model] { model.renew(); });
        http_client running = server.begin("/version");
        held.wait_for_arrivals(1);
        CHECK(server.fetch("/light").status == 500);

        stock.version = 2;
        std::thread renewing{[&] { model.renew(); }};
        wait_until([&] { return stock.alive == 3; });
        held.open();
        renewing.join();
        CHECK(running.read().body == "11");
        CHECK(server.fetch("/version").body == "22");
        CHECK(stock.alive == 2);
        CHECK(stock.most_alive == 3);
    }
}

TEST_CASE("the only worker serves while its new object is made, and keeps its own if that fails") {
    model_stock stock;
    test_server server{{one_worker}};
    gate& loading = server.make_gate();
    const auto model = server.executor().per_worker([&] {
        if (stock.version == 2) {
            loading.pass();
            throw std::runtime_error{"the file is damaged"};
        }
        return counted_model{stock};
    });
    const auto reader = server.executor().per_worker([model] { return &*model; });
    server.get("/version", {.executor = "default"},
               [model, reader] { return json{10 * (*reader)->version + model->version}; });
    server.get("/renew", {.executor = "default"}, [model] {
        ++model->steps;
        model.renew();
    });
    server.start();

    stock.version = 2;
    std::thread renewing{[&] {
        CHECK_THROWS_WITH(model.renew(), doctest::Contains{"keep their objects: the file is damaged"});
    }};
    loading.wait_for_arrivals(1);
    CHECK(server.fetch("/version").body == "11");
    loading.open();
    renewing.join();
    CHECK(server.fetch("/version").body == "11");

    stock.version = 3;
    CHECK(server.fetch("/renew").status == 204);
    CHECK(server.fetch("/version").body == "13");  // An object keeps what its factory has used.
    reader.renew();
    CHECK(server.fetch("/version").body == "33");
}

TEST_CASE("a reload renews objects if state_version has changed, with the sections that are followed") {
    test_server server;
    const auto file = server.follow("model", [](const options& own) { return own.get("file", "old"); });
    const auto model = server.executor().per_worker([file] { return *file.get(); });
    server.get("/file", {.executor = "default"}, [model] { return *model; });
    server.start();
    server.reload(test_settings({{"model.file", "new"}}));
    CHECK(server.fetch("/file").body == "old");
    server.reload(test_settings({{"model.file", "new"}, {"executors.default.state_version", 2}}));
    CHECK(server.fetch("/file").body == "new");
}

TEST_CASE("a reload that replaces the workers and changes state_version makes each object once") {
    std::atomic<int> made{0};
    test_server server{{one_worker}};
    const auto model = server.executor().per_worker([&] { return ++made; });
    server.start();
    server.reload(test_settings({{"executors.default.threads", 2}, {"executors.default.state_version", 2}}));
    CHECK(made == 3);
}

TEST_CASE("a stream that has an affinity stays with its object, by default and through any replacement") {
    model_stock stock;
    topic<int> ticks;
    test_server server;
    executor& workers = server.executor();
    const auto model = workers.per_worker([&] { return counted_model{stock}; });
    const batched step{{}, [model](std::span<int> items) {
                           return std::vector(items.size(), 10 * model->version + ++model->steps);
                       }};
    server.get("/tokens", {.affinity = std::string{"key"}}, [&] {
        return stream([&, feed = ticks.subscribe()]() mutable -> task<std::optional<std::string>> {
            const std::optional<int> tick = co_await feed.next();
            if (tick != 1) {
                co_return std::nullopt;
            }
            const int token = co_await step.run(workers, 0);
            co_return std::to_string(token);
        });
    });
    const auto next_token = [&](http_client& client) {
        ticks.publish(1);
        return client.read_bytes(7).substr(3, 2);
    };
    http_client live = server.begin("/tokens");
    live.read_head();
    CHECK(next_token(live) == "11");
    CHECK(next_token(live) == "12");
    stock.version = 2;
    server.reload(test_settings({{"executors.default.threads", 3}}));
    CHECK(next_token(live) == "13");
    stock.version = 3;
    model.renew();
    CHECK(next_token(live) == "14");

    http_client later = server.begin("/tokens");
    later.read_head();
    CHECK(next_token(later) == "31");
    ticks.publish(0);
    wait_until([&] { return stock.alive == 3; });
}

}  // namespace
}  // namespace sluice::testing
