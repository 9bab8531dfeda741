#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <sluice/sluice.hpp>

#include "runtime/json_log.hpp"
#include "support/settings_file.hpp"
#include "support/threads.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("a secret is never shown, and may come from a file") {
    const temporary_folder folder;
    folder.write("keys",
                 "\xEF\xBB\xBF"
                 "first\r\n\r\nsecond\r\n");
    folder.write("key", "hunter3\n");
    const settings given{{"a.key", "hunter2"},
                         {"b.key", "old"},
                         {"b.key_file", folder / "key"},
                         {"c.keys_file", folder / "keys"}};

    CHECK(given.secret("a.key") == "hunter2");
    CHECK(given.get("a.key", "") == "hunter2");
    CHECK(given.secret("b.key") == "hunter3");
    CHECK(given.secret<std::vector<std::string>>("c.keys") == std::vector<std::string>{"first", "second"});
    CHECK(given.secret("d.key", "none") == "none");
    CHECK_NOTHROW(given.check());
    CHECK(given.to_toml().find("hunter") == std::string::npos);
    CHECK(!settings::from_toml(given.to_toml()).contains("a.key"));
}

TEST_CASE("a secret that is missing, empty or unreadable is a mistake") {
    for (const auto& [key, value] : text_pairs{{"other", "x"},
                                               {"key", ""},
                                               {"key_file", "/no/such"},
                                               {"key_file", "/dev/null"},
                                               {"key_file", "/"}}) {
        const settings given{{key, value}};
        given.allow("other");
        CHECK(given.secret("key").empty());
        CHECK_THROWS_WITH_AS(given.check(), doctest::Contains("key"), config_error);
    }
}

TEST_CASE("a choice may be in any letter case") {
    CHECK(settings{{"log.level", " WARN"}}.choose("log.level", "info", {"info", "warn"}) == "warn");
}

TEST_CASE("a section follows a reload, unless that fails") {
    const settings_file file{"auth.token = 'one'"};
    app rotating{settings::from_file(file.path())};
    int preparations = 0;
    rotating.before_start([&] { ++preparations; });
    const auto tokens = rotating.follow("auth", [](const options& section) {
        return text_pairs{{"team", section.secret("token")}, {"guest", "open"}};
    });
    rotating.use(bearer_auth({.live_tokens = tokens}));
    rotating.get("/", [] {});
    CHECK(preparations == 0);
    test_client client{rotating};
    const auto accepts = [&](const std::string& token) {
        return client.get("/", {{"Authorization", "Bearer " + token}}).code() == status::no_content;
    };

    CHECK(accepts("one"));
    file.write("auth.token = 'two'\nunknown = 1");
    CHECK_THROWS_AS(rotating.reload(), config_error);
    CHECK(accepts("one"));
    file.write("auth.token = 'two'");
    rotating.reload();
    CHECK(!accepts("one"));
    CHECK(accepts("two"));
    file.write("auth.token = 'open'");
    rotating.reload();
    CHECK(!accepts("open"));
    CHECK(preparations == 1);
}

TEST_CASE("a reload reopens the access log") {
    const temporary_folder folder;
    {
        app logging;
        logging.use(access_log({.to = folder / "log"}));
        test_client client{logging};
        client.get("/before");
        wait_until([&] { return std::filesystem::file_size(folder / "log") > 0; });
        std::filesystem::rename(folder / "log", folder / "log.1");
        logging.reload();
        client.get("/after");
    }
    CHECK((std::ostringstream{} << std::ifstream{folder / "log"}.rdbuf()).str().find("/after") !=
          std::string::npos);
}

TEST_CASE("a record has its ids and its fields as members in JSON, and after the message as text") {
    for (const bool is_json : {false, true}) {
        std::ostringstream lines;
        const auto log =
            std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::ostream_sink_st>(lines));
        is_json ? log->set_formatter(detail::make_json_log_formatter()) : log->set_pattern("%v");
        app logging{{}, {.log = log}};
        logging.use(request_id());
        logging.use(traceparent());
        logging.get("/", [&] {
            logging.log().warn("a\nb", {{"who", "x\" y"}, {"level", 3}, {"ok", true}, {"share", 0.5}});
        });
        const std::string trace(32, 'a');
        test_client{logging}.get(
            "/", {{"X-Request-Id", "r1"}, {"traceparent", "00-" + trace + "-00000000000000aa-01"}});

        CHECK(lines.str().ends_with(
            is_json ? R"(Z","level":"warn","message":"a\nb","request_id":"r1","trace_id":")" + trace +
                          R"(","who":"x\" y","_level":3,"ok":true,"share":0.5})"
                          "\n"
                    : R"(] a\x0ab who="x\" y" level=3 ok=true share=0.5)"
                      "\n"));
    }
}

}  // namespace
}  // namespace sluice::testing
