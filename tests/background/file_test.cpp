#include <filesystem>

#include "job_client.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

std::string numbered_text(std::size_t size) {
    std::string text;
    while (text.size() < size) {
        text += std::to_string(text.size()) + ' ';
    }
    return text.substr(0, size);
}

TEST_CASE("a large body and a large result are files that go with their job") {
    const temporary_folder folder;
    const std::string text = numbered_text(300'000);
    folder.write("source.txt", text);
    test_server server{{{"jobs.store", folder / "jobs.db"}, {"jobs.max_job_bytes", 2000}}};
    server.post("/text", heavy, background([](const request& req) { return std::string{req.body()}; }));
    server.post("/file", heavy, background([&] { return file(folder / "source.txt"); }));
    server.post("/stream", heavy, background([&] {
                    return stream([&, sent = std::size_t{0}]() mutable -> std::optional<std::string> {
                        return sent < text.size()
                                   ? std::optional{text.substr(std::exchange(sent, sent + 1000), 1000)}
                                   : std::nullopt;
                    });
                }));
    test_client client{server};
    for (const char* route : {"/text", "/file", "/stream"}) {
        CAPTURE(route);
        const std::string job = location_of(client.post(route, text, {{"Cookie", "not=stored"}}));
        const response whole = result_of(client, job);
        CHECK((whole.body() == text));
        CHECK(!std::filesystem::is_empty(folder / "jobs.db-files"));

        const response part = result_of(client, job, {{"Range", "bytes=100000-100019"}});
        CHECK(part.code() == status::partial_content);
        CHECK(part.body() == text.substr(100'000, 20));
        CHECK(result_of(client, job, {{"Range", "bytes=300000-"}}).code() == status::range_not_satisfiable);
        CHECK(result_of(client, job, {{"Range", "bytes=0-1"}, {"If-Range", "\"other\""}}).code() ==
              status::ok);
        client.del(job);
        wait_until([&] { return std::filesystem::is_empty(folder / "jobs.db-files"); });
    }
}

TEST_CASE("a small result honours a range too") {
    test_server server{{in_memory}};
    server.post("/job", heavy, background([] { return "0123456789"; }));
    test_client client{server};
    const response part = result_of(client, location_of(client.post("/job", "")), {{"Range", "bytes=-3"}});
    CHECK(part.body() == "789");
    CHECK(part.header("Content-Range") == "bytes 7-9/10");
}

TEST_CASE("the jobs' files have a total of their own") {
    test_server server{{in_memory, {"jobs.max_job_bytes", 2000}, {"jobs.max_file_bytes", 2 << 20}}};
    gate& held = server.make_gate();
    server.post("/held", heavy, background(held.task()));
    server.post("/huge", heavy, background([] { return std::string(3 << 20, 'x'); }));
    test_client client{server};
    CHECK(has(result_of(client, location_of(client.post("/huge", ""))), "jobs.max_file_bytes"));

    const std::string body(3000, 'x');
    location_of(client.post("/held", body));
    const response refused = client.post("/held", body);
    CHECK(refused.code() == status::service_unavailable);
    CHECK(has(refused, "jobs.max_file_bytes"));
    held.open();
    wait_until([&] { return client.post("/held", body).code() == status::accepted; });
}

}  // namespace
}  // namespace sluice::testing
