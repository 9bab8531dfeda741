#include <fcntl.h>
#include <sys/stat.h>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

struct site {
    explicit site(static_files_options options = {}) {
        folder.write("index.html", "page");
        server.get("/app/{path...}", static_files(folder.path(), options));
    }

    void set_time(const std::string& name, std::time_t time) const {
        const std::array<timespec, 2> times{{{time, 0}, {time, 0}}};
        REQUIRE(::utimensat(AT_FDCWD, (folder / name).c_str(), times.data(), 0) == 0);
    }
    response get(std::string target, text_pairs fields = {}) {
        return test_client{server}.get(std::move(target), std::move(fields));
    }

    temporary_folder folder;
    test_server server;
};

TEST_CASE("a file that is replaced by one of the same size and time is sent again") {
    constexpr std::time_t in_1980 = 315'532'801;
    site deployed;
    deployed.set_time("index.html", in_1980);
    const response before = deployed.get("/app/");
    const std::string etag{before.header("ETag").value()};
    CHECK(before.header("Cache-Control") == "no-cache");
    CHECK(!before.header("Last-Modified"));
    CHECK(deployed.get("/app/", {{"If-None-Match", etag}}).code() == status::not_modified);

    deployed.folder.write("next", "PAGE");
    deployed.set_time("next", in_1980);
    std::filesystem::rename(deployed.folder / "next", deployed.folder / "index.html");
    CHECK(deployed.get("/app/", {{"If-None-Match", etag}}).body() == "PAGE");
    CHECK(deployed.get("/app/", {{"If-Modified-Since", "Tue, 01 Jan 1980 00:00:01 GMT"}}).body() == "PAGE");
}

TEST_CASE("the folder's own URL gets its slash") {
    CHECK(site{}.get("/app?tab=2").header("Location") == "/app/?tab=2");
}

TEST_CASE("a single-page app can be reloaded at any path, but a missing script stays missing") {
    const text_pairs navigating{{"Accept", "text/html,application/xhtml+xml,*/*;q=0.8"}};
    site app{{.single_page = true}};
    CHECK(app.get("/app/orders/7", navigating).body() == "page");
    CHECK(app.get("/app/users/a.b/", navigating).header("Vary") == "Accept");
    CHECK(app.get("/app/orders/7", {{"Accept", "*/*"}}).code() == status::not_found);
    CHECK(app.get("/app/main.js", navigating).code() == status::not_found);
    CHECK(site{}.get("/app/orders/7", navigating).code() == status::not_found);
}

TEST_CASE("a file that was compressed beforehand goes to a client that accepts it") {
    site game{{.precompressed = true}};
    for (const char* name : {"game.js", "game.js.gz", "game.js.br"}) {
        game.folder.write(name, name);
    }
    const response both = game.get("/app/game.js", {{"Accept-Encoding", "gzip, br"}});
    CHECK(both.body() == "game.js.br");
    CHECK(both.header("Content-Encoding") == "br");
    CHECK(both.header("Content-Type") == "text/javascript; charset=utf-8");
    CHECK(game.get("/app/game.js", {{"Accept-Encoding", "gzip, br;q=0"}}).body() == "game.js.gz");
    const response plain = game.get("/app/game.js");
    CHECK(plain.body() == "game.js");
    CHECK(plain.header("Vary") == "Accept-Encoding");
    CHECK(plain.header("ETag") != both.header("ETag"));

    game.set_time("game.js.br", 1'500'000'000);
    CHECK(game.get("/app/game.js", {{"Accept-Encoding", "br"}}).body() == "game.js");
}

TEST_CASE("everyday files have their registered types") {
    site office;
    for (const auto& [name, type] : text_pairs{
             {"a.aac", "audio/aac"}, {"a.APNG", "image/apng"}, {"a.xls", "application/vnd.ms-excel"}}) {
        office.folder.write(name, "");
        CHECK(office.get("/app/" + name).header("Content-Type") == type);
    }
}

}  // namespace
}  // namespace sluice::testing
