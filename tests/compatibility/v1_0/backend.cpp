// A third party's backend, a pool that is handed over, and the executors, settings and metrics around them.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <latch>
#include <mutex>
#include <thread>

#include <sluice/async/clock.hpp>
#include <sluice/executor/backend.hpp>
#include <sluice/executor/backend_contract.hpp>
#include <sluice/executor/backend_registry.hpp>
#include <sluice/executor/executor.hpp>
#include <sluice/executor/metrics.hpp>
#include <sluice/executor/options.hpp>
#include <sluice/executor/priority.hpp>
#include <sluice/executor/ticket.hpp>
#include <sluice/server/app.hpp>
#include <sluice/server/settings.hpp>
#include <sluice/server/test_client.hpp>
#include <sluice/threadpool/host_pool.hpp>

#include "check.hpp"

namespace {

using namespace std::chrono_literals;
using sluice::priority;
using sluice::status;
using v1_0::has;

/// What the backend knows about the ticket that this thread is running.
struct in_hand {
    std::string owner;
    priority level = priority::normal;
    std::optional<std::uint64_t> affinity;
};
thread_local const in_hand* current = nullptr;

class tiered_backend final : public sluice::backend {
public:
    explicit tiered_backend(const sluice::backend_setup& setup)
        : owner_{setup.executor + '/' + setup.settings.get("label", "none")},
          size_{setup.threads},
          log_{setup.log},
          on_worker_start_{setup.on_worker_start} {}

    ~tiered_backend() override {
        {
            const std::scoped_lock lock{mutex_};
            closing_ = true;
        }
        changed_.notify_all();
        for (std::thread& worker : workers_) {
            worker.join();
        }
    }

    void start() override {
        log_.debug("starting " + owner_);
        for (std::size_t index = 0; index < size_; ++index) {
            workers_.emplace_back([this, index] { serve(index); });
        }
    }

    void submit(sluice::ticket work) override {
        const std::scoped_lock lock{mutex_};
        tiers_.at(sluice::priority_count - 1 - static_cast<std::size_t>(work.level()))
            .push_back(std::move(work));
        changed_.notify_one();
    }

    std::size_t concurrency() const noexcept override { return size_; }
    bool has_priorities() const noexcept override { return true; }

private:
    void serve(std::size_t index) {
        on_worker_start_(index);
        while (std::optional<sluice::ticket> work = take()) {
            const in_hand held{owner_, work->level(), work->affinity()};
            current = &held;
            (*work)();
            current = nullptr;
        }
    }

    std::optional<sluice::ticket> take() {
        for (std::unique_lock lock{mutex_}; !closing_; changed_.wait(lock)) {
            for (std::deque<sluice::ticket>& tier : tiers_) {
                if (!tier.empty()) {
                    sluice::ticket work = std::move(tier.front());
                    tier.pop_front();
                    return work;
                }
            }
        }
        return std::nullopt;
    }

    std::string owner_;
    std::size_t size_;
    sluice::async::logger log_;
    std::function<void(std::size_t)> on_worker_start_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::array<std::deque<sluice::ticket>, sluice::priority_count> tiers_;
    bool closing_ = false;
    std::vector<std::thread> workers_;
};

/// It overrides no more than it must.
class dropping_backend final : public sluice::backend {
public:
    void submit(sluice::ticket) override {}
    std::size_t concurrency() const noexcept override { return 1; }
};

void add_backends(sluice::backend_registry& registry) {
    registry.add<tiered_backend>("tiered", {"label"});
    registry.add("dropping",
                 [](const sluice::backend_setup&) { return std::make_unique<dropping_backend>(); });
}

void contract() {
    sluice::backend_registry registry;
    add_backends(registry);
    CHECK_THROWS(sluice::config_error, registry.add<tiered_backend>("tiered"));
    const std::vector<std::string> names = registry.names();
    for (const char* name : {"priority", "sharded", "host", "inline", "tiered"}) {
        CHECK(std::count(names.begin(), names.end(), name) == 1);
    }
    const sluice::backend_setup setup{
        .executor = "mine", .threads = 3, .settings = {}, .log = {}, .on_worker_start = [](std::size_t) {}};
    CHECK(registry.make("tiered", setup)->concurrency() == 3);
    CHECK(!registry.make("dropping", setup)->has_priorities());
    CHECK_THROWS(std::out_of_range, registry.make("absent", setup));

    const std::vector<std::string> broken = sluice::check_backend(registry, "tiered", {{"label", "tried"}});
    for (const std::string& rule : broken) {
        std::fprintf(stderr, "%s\n", rule.c_str());
    }
    CHECK(broken.empty());
    CHECK(!sluice::check_backend(registry, "dropping", {}, 20ms).empty());
}

void own_settings() {
    sluice::settings given = sluice::settings::from_toml(R"(
        [shop]
        token = "secret"
        size = 30
        open = true
        share = 0.5
        keep_ms = 1500
        origins = ["a", "b"]
        mode = "fast"
        stock = "/srv/stock"
        unused = 1
        [shop.branches.north]
    )");
    given.set("shop.size", 40);
    const sluice::options shop = given.section("shop");
    CHECK(shop.name() == "shop" && shop.contains("token") && !shop.contains("greeting"));
    CHECK(shop.require("token") == "secret" && shop.require<int>("size") == 40);
    CHECK(shop.get("size", 20, 1, 100) == 40 && shop.get("greeting", "Hello") == "Hello");
    CHECK(shop.get("open", false) && shop.get("share", 1.0) == 0.5 && shop.get("keep_ms", 24h) == 1500ms);
    CHECK(shop.get("origins", std::vector<std::string>{}) == std::vector<std::string>{"a", "b"});
    CHECK(shop.choose("mode", "slow", {"slow", "fast"}) == "fast" && shop.path("stock", "") == "/srv/stock");
    CHECK(shop.section("branches").sections() == std::vector<std::string>{"north"});
    shop.allow("branches");
    CHECK_THROWS(sluice::config_error, sluice::settings{given}.check());
    shop.allow("unused");
    given.check();
    CHECK(sluice::settings::from_toml(given.to_toml()).get("shop.greeting", "") == "Hello");
    CHECK(given.reloaded().get("shop.mode", "") == "fast");
    CHECK_THROWS(sluice::config_error, shop.reject("size", "it is too large"));
    CHECK_THROWS(sluice::config_error, sluice::settings::from_toml("not TOML"));
    CHECK_THROWS(sluice::config_error, sluice::settings::from_file(""));
}

void own_metrics() {
    sluice::metrics all;
    const sluice::metric_labels gift{{"kind", "gift"}};
    sluice::counter& orders = all.counter("orders_total", "Orders.", gift);
    orders.add();
    all.counter("orders_total", "Orders.", gift).add(2);
    sluice::gauge& baskets = all.gauge("baskets", "Baskets.");
    baskets.set(5);
    baskets.add(-1);
    sluice::histogram& euros = all.histogram("euros", "Costs.", {}, {10, 100});
    euros.observe(42.5);
    all.watch("items", "Items.", {}, [] { return 9.0; });
    CHECK(orders.value() == 3 && baskets.value() == 4);
    const std::string text = all.to_text();
    CHECK(has(text, "\norders_total{kind=\"gift\"} 3\n") && has(text, "\nbaskets 4\n") &&
          has(text, "\nitems 9\n"));
    CHECK(has(text, "\neuros_bucket{le=\"10\"} 0\n") && has(text, "\neuros_bucket{le=\"100\"} 1\n"));
    CHECK_THROWS(std::invalid_argument, all.gauge("orders_total", "Orders."));
    CHECK_THROWS(std::invalid_argument, sluice::histogram{{2, 1}});
}

std::string describe_ticket(const sluice::request& req) {
    if (current == nullptr) {
        return "elsewhere " + std::string{req.backend()};
    }
    return current->owner + ' ' + std::string{req.backend()} + ' ' +
           std::to_string(static_cast<int>(current->level)) + ' ' +
           (current->affinity ? std::to_string(*current->affinity) : "free");
}

std::string shout(const std::stop_token& stop, std::unique_ptr<std::string> text, int times) {
    CHECK(stop.stop_possible() && current != nullptr && current->level == priority::lowest);
    return *text + std::string(static_cast<std::size_t>(times), '!');
}

void serving() {
    sluice::threadpool::host_pool pool{1};
    std::atomic<int> handed_over = 0;
    sluice::app app{{{"log.level", "off"},
                     {"executors.default.backend", "tiered"},
                     {"executors.default.threads", 2},
                     {"executors.default.label", "blue"},
                     {"executors.lent.backend", "ours"},
                     {"executors.lossy.backend", "dropping"},
                     {"executors.a.backend", "priority"},
                     {"executors.b.backend", "sharded"},
                     {"executors.c.backend", "host"},
                     {"executors.d.backend", "inline"}}};
    add_backends(app.backends());
    app.backends().add("ours", pool.worker_count(), [&](sluice::ticket work) {
        ++handed_over;
        pool.submit(std::move(work));
    });
    app.serve_metrics();
    for (const std::string name : {"default", "lent", "lossy", "a", "b", "c", "d"}) {
        app.get("/on/" + name, {.executor = name}, describe_ticket);
    }
    app.get(
        "/keyed/{key}",
        {.executor = "default",
         .priority =
             [](const sluice::request& req) { return req.query("vip") ? priority::highest : priority::low; },
         .affinity = [](const sluice::request& req) { return req.param("key"); }},
        describe_ticket);
    sluice::executor& steps = app.executor();
    sluice::executor& lossy = app.executor("lossy");
    app.get("/step", {.priority = priority::lowest}, [&]() -> sluice::task<std::string> {
        auto text = std::make_unique<std::string>("hey");
        co_return co_await steps.run(shout, sluice::take(text), 2);
    });
    app.get("/load", {.executor = "default"},
            [&] { return steps.name() + std::to_string(steps.running()) + std::to_string(steps.waiting()); });
    app.get("/refused", [&]() -> sluice::task<status> {
        try {
            co_await lossy.run([] {});
        } catch (const sluice::overloaded&) {
            co_return status::conflict;
        }
        co_return status::ok;
    });

    sluice::test_client client{app};
    const auto body_of = [&](const char* target) { return std::string{client.get(target).body()}; };
    CHECK(body_of("/load") == "default10");
    CHECK(body_of("/on/default") == "default/blue tiered 2 free");
    const std::string keyed = body_of("/keyed/x");
    CHECK(keyed.starts_with("default/blue tiered 1 ") && !keyed.ends_with("free"));
    CHECK(body_of("/keyed/x") == keyed && body_of("/keyed/y") != keyed);
    CHECK(body_of("/keyed/x?vip=1").starts_with("default/blue tiered 4 "));
    CHECK(body_of("/step") == "hey!!");
    CHECK(body_of("/on/lent") == "elsewhere ours" && handed_over >= 1);
    CHECK(body_of("/on/a") == "elsewhere priority" && body_of("/on/b") == "elsewhere sharded");
    CHECK(body_of("/on/c") == "elsewhere host" && body_of("/on/d") == "elsewhere inline");
    const sluice::response shed = client.get("/on/lossy");
    CHECK(shed.code() == status::service_unavailable && shed.header("Retry-After"));
    CHECK(client.get("/refused").code() == status::conflict);

    const std::string metrics = body_of("/metrics");
    CHECK(has(metrics, "\nsluice_executor_jobs_total{executor=\"lossy\",outcome=\"shed\"} 2\n"));
    for (const std::string name : {"overruns_total", "queue_length", "queue_bytes", "running",
                                   "queue_wait_seconds_count", "run_seconds_count"}) {
        CHECK(has(metrics, "\nsluice_executor_" + name + "{executor=\"default\"} "));
    }
    CHECK(has(metrics,
              "\nsluice_request_duration_seconds_count{method=\"GET\",route=\"/step\",status=\"200\"} 1\n"));
}

void deadline() {
    sluice::async::manual_clock clock;
    std::promise<sluice::stop_reason> reason;
    std::future<sluice::stop_reason> told = reason.get_future();
    sluice::app app{{{"log.level", "off"}, {"executors.default.backend", "tiered"}}, {.clock = &clock}};
    add_backends(app.backends());
    app.get("/slow", {.executor = "default", .deadline = 1h},
            [&](const sluice::request& req, const std::stop_token& stop) {
                std::latch stopped{1};
                const std::stop_callback on_stop{stop, [&] { stopped.count_down(); }};
                clock.advance(2h);
                stopped.wait();
                reason.set_value(req.stop_reason());
            });
    sluice::test_client client{app};
    CHECK(client.get("/slow").code() == status::gateway_timeout);
    CHECK(told.get() == sluice::stop_reason::deadline);
}

}  // namespace

int main() {
    contract();
    own_settings();
    own_metrics();
    serving();
    deadline();
}
