#include <atomic>

#include <sluice/settings/detail/nearest.hpp>
#include <sluice/sluice.hpp>

#include "end_to_end/worker_hold.hpp"
#include "http/routing/route_credentials.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

const route_options on_worker{.executor = "default"};

TEST_CASE("what a batch throws reaches a client only if the call held its item alone") {
    test_server server{{one_worker}};
    worker_hold hold{server};
    server.post("/{word}", on_worker,
                batched({.max_size = 8}, [](std::span<path<"word">> items) -> std::vector<std::string> {
                    throw problem{status::unprocessable_content, "cannot use " + *items.front()};
                }));
    hold.take();
    http_client first = server.begin("/private", "POST");
    http_client second = server.begin("/other", "POST");
    hold.release();
    for (const http_response& answer : {first.read(), second.read()}) {
        CHECK(answer.status == 500);
        CHECK_FALSE(answer.mentions("private"));
    }
    CHECK(server.logged.count("cannot use private") == 1);
    CHECK(server.connect().post("/alone", "").mentions("cannot use alone"));
}

TEST_CASE("from_json gives a client the details only of its own text") {
    test_server server;
    server.post("/own", [](const request& req) { return json{from_json<int>(req.body())}; });
    server.get("/query",
               [](const request& req) { return json{from_json<int>(req.query("q").value_or(""))}; });
    server.get("/stored", on_worker,
               [] { return json{from_json<std::map<std::string, int>>(R"({"salary":"x"})")}; });
    test_client client{server};
    CHECK(client.post("/own", "[1").code() == status::bad_request);
    CHECK(client.get("/query?q=%5B1").code() == status::bad_request);
    const response stored = client.get("/stored");
    CHECK(stored.code() == status::internal_server_error);
    CHECK(stored.body().find("salary") == std::string_view::npos);
    CHECK(server.logged.count("salary") == 1);
}

TEST_CASE("Sec-Fetch-Site tells a request from another site, with or without Origin") {
    test_server server;
    server.post("/number", [](json<int> number) { return number; });
    const auto status_for = [&](const std::string& fields) {
        return server.connect().post("/number", "1", "Content-Type: text/plain\r\n" + fields).status;
    };
    CHECK(status_for("Sec-Fetch-Site: cross-site\r\n") == 415);
    CHECK(status_for("Sec-Fetch-Site: same-site\r\n") == 415);
    CHECK(status_for("Origin: http://other\r\n") == 415);
    CHECK(status_for("Sec-Fetch-Site: same-origin\r\nOrigin: http://public.name\r\n") == 200);
    CHECK(status_for("") == 200);
}

TEST_CASE("another site cannot learn the compressed size of an answer to its user's cookies" *
          doctest::skip(!SLUICE_HAS_ZLIB)) {
    test_server server;
    server.use(compression());
    const auto coding_for = [&](const std::string& fields) {
        return server.connect()
            .get("/bytes/5000", "Accept-Encoding: gzip\r\n" + fields)
            .header("Content-Encoding");
    };
    CHECK(coding_for("Cookie: a=b\r\nSec-Fetch-Site: cross-site\r\n").empty());
    CHECK(coding_for("Cookie: a=b\r\nSec-Fetch-Site: same-origin\r\n") == coding_for(""));
    CHECK(coding_for("Sec-Fetch-Site: cross-site\r\n") == coding_for(""));
}

TEST_CASE("the access log has no credential of a query") {
    std::string lines;
    {
        test_server server;
        server.use(access_log({.write = [&lines](std::string_view line) { lines += line; }}));
        server.connect().get("/hello?access_token=s3cret&max_tokens=7&apiKey=s3cret",
                             "Referer: http://a/?sig=s3cret\r\n");
    }
    CHECK(lines.find("access_token=***&max_tokens=7&apiKey=***") != std::string::npos);
    CHECK(lines.find("s3cret") == std::string::npos);
}

TEST_CASE("a client's text cannot lead a file or an upload out of its folder") {
    const temporary_folder folder;
    folder.write("private.txt", "private");
    std::filesystem::create_directory(folder / "public");
    folder.write("public/a.dcm", "public");
    test_server server;
    server.get("/file", [&](const request& req) {
        return file(std::filesystem::path{folder / "public"} / req.query("name").value_or(""));
    });
    server.get("/resolved/{name}", [&](path<"name"> name) {
        return file(std::filesystem::weakly_canonical(folder / ("public/" + *name)));
    });
    server.post("/upload", [](const upload& given) { return std::string{given.filename()}; });
    CHECK(server.fetch("/resolved/..%2Fprivate.txt").status == 404);
    CHECK(server.fetch("/resolved/b%2F..%2Fa.dcm").body == "public");
    CHECK(
        server.connect().get("/resolved/a.dcm", "X-Forwarded-Prefix: " + (folder / "public") + "\r\n").body ==
        "public");
    CHECK(server.fetch("/file?name=a.dcm").header("Content-Type") == "application/dicom");
    CHECK(server.fetch("/file?name=..%2Fprivate.txt").status == 404);
    CHECK(server.fetch("/file?name=" + (folder / "private.txt")).status == 404);
    const auto name_of = [&](const std::string& sent) {
        const std::string body =
            "--b\r\nContent-Disposition: form-data; name=f; filename=\"" + sent + "\"\r\n\r\nx\r\n--b--\r\n";
        return server.connect()
            .post("/upload", body, "Content-Type: multipart/form-data; boundary=b\r\n")
            .body;
    };
    CHECK(name_of("../../etc/passwd") == "passwd");
    CHECK(name_of("/etc/passwd") == "passwd");
    CHECK(name_of("photos/a.jpg") == "photos/a.jpg");
}

TEST_CASE("a request that is not idempotent gets its answer, or is refused before it runs") {
    std::atomic<int> runs{0};
    test_server server{{{"limits.total_unsent_bytes", 10'000'000}}, clock_kind::manual};
    server.post("/pay", [&] {
        ++runs;
        return std::string(100'000, 'x');
    });
    const http_client stalled = server.begin("/bytes/30000000");
    wait_until([&] { return server.fetch("/bytes/100000").status == 503; });
    CHECK(server.connect().post("/pay", "").status == 200);
    expect_busy(server.connect().post("/pay", ""), "limits.total_unsent_bytes");
    CHECK(runs == 1);
}

TEST_CASE("a write that a shutdown cuts off gets 500, and one that never began gets 503") {
    test_server server{{one_worker, {"server.drain_grace_ms", 0}}};
    gate& held = server.make_gate();
    server.post("/pay", on_worker, held.task());
    http_client running = server.begin("/pay", "POST");
    held.wait_for_arrivals(1);
    http_client queued = server.begin("/pay", "POST");
    server.stop();
    const http_response cut_off = running.read();
    CHECK(cut_off.status == 500);
    CHECK(cut_off.header("Retry-After").empty());
    CHECK(queued.read().status == 503);
}

TEST_CASE("per_worker state of another executor is a mistake that names both") {
    std::atomic<int> made{0};
    test_server server{{{"executors.models.threads", 1}}};
    const auto model = server.executor("models").per_worker([&] { return ++made; });
    server.get("/wrong", on_worker, [model] { return std::to_string(*model); });
    CHECK(server.fetch("/wrong").status == 500);
    CHECK(server.logged.count("executor 'models' on a worker of executor 'default'") == 1);
    CHECK(made == 1);
}

TEST_CASE("idle workers share the steps that a handler awaits on its own executor") {
    test_server server{{{"executors.default.threads", 3}}};
    gate& together = server.make_gate();
    server.get("/three", on_worker, [&]() -> task<> {
        executor& own = server.executor();
        const auto meet = together.task();
        co_await when_all(own.run(meet), own.run(meet), own.run(meet));
    });
    std::vector<http_client> clients;
    clients.push_back(server.begin("/three"));
    together.wait_for_arrivals(3);
    for (int count = 0; count < 20; ++count) {
        clients.push_back(server.begin("/three"));
    }
    together.open();
    for (http_client& each : clients) {
        CHECK(each.read().status == 204);
    }
}

TEST_CASE("only the field that a security scheme names is a credential of its route") {
    route_description described;
    described.security = {{"bearer", R"({"type":"http","scheme":"bearer"})"},
                          {"key", R"({"type":"apiKey","in":"header","name":"X-Pass"})"}};
    CHECK(detail::fields_of_security_schemes(described) == std::vector{detail::fold_name("x-pass")});
}

}  // namespace
}  // namespace sluice::testing
