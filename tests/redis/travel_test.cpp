#include <algorithm>
#include <random>

#include "cluster.hpp"
#include "dispatch/job_format.hpp"

namespace sluice::testing {
namespace {

TEST_CASE_FIXTURE(cluster, "a request and its answer travel whole, with what middleware has attached") {
    add_worker();
    const auto front = make_front();
    std::string body(5'000'000, '\0');
    std::ranges::generate(body,
                          [random = std::minstd_rand{1}]() mutable { return static_cast<char>(random()); });
    const std::string trace(32, 'a');
    const http_response answer = front->exchange(
        request_text("PUT", "/mirror/a%20b/c?q=1+2",
                     "Authorization: Bearer token\r\nX-In: é\r\nX-Request-Id: r-1\r\ntraceparent: 00-" +
                         trace + "-00000000000000bb-01\r\n",
                     body));
    CHECK(answer.status == 201);
    CHECK(answer.header("Seen") == "a b/c 1 2 é, ada " + trace + " r-1 127.0.0.1");
    CHECK(answer.header("Content-Type") == "application/octet-stream");
    CHECK((answer.body == body));
    CHECK(front->fetch("/where").body == "redis");
    CHECK(front->fetch("/large/x").mentions("the path value 'size'"));
}

TEST_CASE_FIXTURE(cluster, "a front caches a worker's answers, which the worker cannot remove") {
    add_worker();
    const auto front = make_front();
    http_client first = front->begin("/kept/a");
    http_client second = front->begin("/kept/a");
    await_begin("a");
    release("a");
    CHECK(first.read().body == "a");
    CHECK(second.read().header("Cache-Status") == "sluice; fwd=miss; stored; collapsed");
    CHECK(front->exchange(request_text("DELETE", "/kept")).mentions("each frontend has its own"));
    CHECK(front->fetch("/kept/a").header("Cache-Status").starts_with("sluice; hit"));
}

TEST_CASE_FIXTURE(cluster, "a worker's span is a child of the front's") {
    test_server collector;
    collector.post("/v1/traces", [&](const request& req) { collector.log().info(std::string{req.body()}); });
    collector.start();
    std::vector<std::string> command = own_command("be a worker");
    command.insert(command.begin() + 1, "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.url());
    workers.emplace_back(std::move(command));
    const auto front = make_front({{"tracing.endpoint", collector.url()}});
    front->use(traceparent());
    http_response answer;
    wait_until([&] { return (answer = front->fetch("/where")).status == 200; });

    const std::string span = answer.header("traceparent").substr(36, 16);
    collector.logged.wait_for(R"("name":"GET /where","kind":5,"parentSpanId":")" + span);
    collector.logged.wait_for(R"("spanId":")" + span + R"(","name":"GET /where","kind":2)");
}

TEST_CASE_FIXTURE(cluster, "a worker batches what all fronts have sent, with its own state") {
    const child_process& worker = add_worker();
    const auto first = make_front();
    const auto second = make_front();
    http_client one = first->begin("/together/a");
    http_client other = second->begin("/together/b");
    CHECK(one.read().body == "2 in " + std::to_string(worker.pid));
    CHECK(other.read().body == "2 in " + std::to_string(worker.pid));
}

TEST_CASE_FIXTURE(cluster, "a worker takes only what it has threads for, the highest priority first") {
    add_worker();
    const auto front = make_front();
    http_client first = front->begin("/held/first");
    const child_process& busy = await_begin("first");
    http_client ordinary = front->begin("/held/ordinary");
    http_client urgent = front->begin("/urgent/urgent");
    wait_until([&] { return front->metric("sluice_redis_backlog{executor=\"default\"}") == 2; });

    const child_process& joined = add_worker();
    CHECK(&await_begin("urgent") == &joined);
    CHECK_FALSE(has_begun("ordinary"));
    wait_until([&] { return front->executor().running() == 2 && front->executor().waiting() == 1; });
    release("first");
    CHECK(&await_begin("ordinary") == &busy);
    CHECK(first.read().body == "first");
    wait_until([&] { return front->metric("sluice_redis_workers{executor=\"default\"}") == 2; });
}

TEST_CASE_FIXTURE(cluster, "admission follows the number of workers") {
    add_worker();
    add_worker();
    const auto front = make_front({{"executors.default.max_queue", 0}});
    front->start();
    wait_until([&] { return front->metric("sluice_redis_workers{executor=\"default\"}") == 2; });
    const http_client first = front->begin("/held/first");
    const http_client second = front->begin("/held/second");
    await_begin("first");
    await_begin("second");
    expect_busy(front->fetch("/where"), "max_queue");
}

TEST_CASE_FIXTURE(cluster, "two fronts share the workers, and a prefix keeps applications apart") {
    add_worker({"THREADS=2"});
    const auto one = make_front();
    const auto other = make_front();
    http_client first = one->begin("/held/one");
    http_client second = other->begin("/held/other");
    CHECK(&await_begin("one") == &await_begin("other"));
    release("other");
    CHECK(second.read().body == "other");
    release("one");
    CHECK(first.read().body == "one");
    expect_busy(make_front({{"executors.default.prefix", "shop"}})->fetch("/where"), "no worker is alive");
}

TEST_CASE_FIXTURE(cluster, "cancellation and deadlines reach queued and running work") {
    add_worker();
    const auto front = make_front();
    http_client running = front->begin("/held/running");
    await_begin("running");
    http_client queued = front->begin("/held/queued");
    await_entries(2);
    expect_busy(front->fetch("/hurried/late"), "deadline");
    queued.close();
    await_entries(1);
    running.close();
    CHECK(await_stop("running") == "other");

    CHECK(front->fetch("/hurried/overrun").status == 504);
    CHECK(!await_stop("overrun").empty());
    CHECK(front->fetch("/where").status == 200);
    CHECK_FALSE(has_begun("queued"));
    CHECK_FALSE(has_begun("late"));
}

TEST_CASE_FIXTURE(cluster, "a job that the worker cannot do gets a clear error, and harms nobody") {
    add_worker({"MAX_JOB_BYTES=2000"});
    const auto front = make_front({{"executors.default.max_job_bytes", 2000}});
    front->get("/new", {.executor = "default"}, [] {});
    const auto expect_failure = [](const http_response& answer, int status, std::string_view cause) {
        CHECK(answer.status == status);
        CHECK_MESSAGE(answer.mentions(cause), answer.body);
    };
    expect_failure(front->fetch("/new"), 502, "the worker has no route");
    expect_failure(front->fetch("/large/2000"), 502, "max_job_bytes");
    expect_failure(front->exchange(request_text("POST", "/held/x", "", std::string(2000, 'x'))), 413,
                   "max_job_bytes");
    expect_failure(front->fetch("/streamed"), 502, "cannot travel");
    CHECK(front->fetch("/secret").status == 500);

    const http_client blocker = front->begin("/held/blocker");
    await_begin("blocker");
    await_entries(1);
    http_client garbled = front->begin("/where");
    await_entries(2);
    const std::string id = redis({"ZRANGE", key("order:2"), "0", "0"});
    redis({"HSET", key("jobs:" + id.substr(0, 16)), id.substr(16, 12) + "+", "99"});
    redis({"ZADD", key("order:2"), "0", "not a job"});
    release("blocker");
    expect_failure(garbled.read(), 502, "cannot be decoded");
    CHECK(front->fetch("/where").status == 200);
    await_entries(0);
}

TEST_CASE("bytes that were changed or cut short decode, or are refused") {
    detail::request_data original;
    original.method_name = "POST";
    original.target_text = "/a?b";
    original.fields = {{"name", "value"}};
    original.encoded_params = {"param"};
    original.attach(principal{"ada"});
    const std::string request_bytes = detail::pack_request(original, 1000).value();
    const std::string answer_bytes = detail::pack_response(response{"body"}.set_header("Name", "value"));
    for (std::size_t size = 0; size < request_bytes.size(); ++size) {
        detail::request_data into;
        CHECK_THROWS_AS(std::ignore = detail::unpack_request(request_bytes.substr(0, size), into),
                        detail::undecodable);
    }
    std::mt19937 random{7};
    for (int round = 0; round < 2000; ++round) {
        std::string changed = answer_bytes;
        changed[random() % changed.size()] = static_cast<char>(random());
        std::optional<response> decoded;
        try {
            decoded = detail::unpack_response(changed);
        } catch (const std::exception&) {
            continue;
        }
        CHECK(decoded->body().size() == 4);
    }
}

}  // namespace
}  // namespace sluice::testing
