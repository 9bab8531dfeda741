#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include <doctest/doctest.h>

#include <sluice/settings/detail/nearest.hpp>
#include <sluice/settings/options.hpp>

namespace {

using sluice::config_error;
using sluice::options;
using text_list = std::vector<std::string>;

TEST_CASE("options give back each type, or the fallback") {
    const options given{{"threads", 2},  {"backend", "sharded"},          {"pin", true},
                        {"share", 0.25}, {"tags", text_list{"a,b", "c"}}, {"large", UINT64_MAX}};
    CHECK(given.get("threads", 1) == 2);
    CHECK(given.get("backend", "priority") == "sharded");
    CHECK(given.get("pin", false));
    CHECK(given.get("share", 1.0) == 0.25);
    CHECK(given.get("tags", text_list{}) == text_list{"a,b", "c"});
    CHECK(given.get<std::uint64_t>("large", 0) == UINT64_MAX);
    CHECK(given.get("absent", 7) == 7);
    CHECK(given.get<std::string>("unnamed", "none") == "none");
    CHECK_NOTHROW(given.check());
}

TEST_CASE("a value takes the type that its reader asks for") {
    CHECK(options{{"key", "8080"}}.get("key", 0) == 8080);
    CHECK(options{{"key", " +1_000 "}}.get("key", 0) == 1000);
    CHECK(options{{"key", "-5"}}.get("key", 0) == -5);
    CHECK(options{{"key", 2}}.get("key", 0.0) == 2.0);
    CHECK(options{{"key", 8080}}.get("key", "") == "8080");
    CHECK(options{{"key", 1.0}}.get("key", "") == "1.0");
    CHECK(options{{"key", "a, b c,"}}.get("key", text_list{}) == text_list{"a", "b c"});
    CHECK(options{{"key", ""}}.get("key", text_list{"fallback"}).empty());
    for (const char* word : {"true", "True", "YES", "on", "1"}) {
        CHECK(options{{"key", word}}.get("key", false));
    }
    for (const char* word : {"false", "False", "no", "OFF", "0"}) {
        CHECK_FALSE(options{{"key", word}}.get("key", true));
    }
}

TEST_CASE("an integer must be whole, bare and within its type") {
    for (const char* text : {"65536", "-1", "10s", "1.5", "1,000", "", "true", "99999999999999999999"}) {
        const options given{{"port", text}};
        CHECK(given.get<std::uint16_t>("port", 80) == 80);
        const std::string message = "set in code: port: expected an integer from 0 to 65535, but got \"";
        CHECK_THROWS_WITH_AS(given.check(), (message + text + '"').c_str(), config_error);
    }
}

TEST_CASE("the bounds of an integer are inclusive") {
    const auto read = [](int value) { return options{{"n", value}}.get("n", std::size_t{3}, 2, 4); };
    CHECK(read(1) == 3);
    CHECK(read(2) == 2);
    CHECK(read(4) == 4);
    CHECK(read(5) == 3);
}

TEST_CASE("check reports every mistake, once") {
    const options given{{"pin", "maybe"}, {"backend", "fast\n"}, {"name", text_list{"a"}},
                        {"share", "nan"}, {"url", "ftp://host"}, {"pni", true}};
    CHECK(given.get("pin", true));
    CHECK(given.get("pin", true));
    CHECK(given.choose("backend", "priority", {"priority", "sharded"}) == "priority");
    CHECK(given.get("name", "none") == "none");
    CHECK(given.get("share", 0.5) == 0.5);
    given.reject("url", "must start with redis://");
    given.reject("key", "is needed with a certificate");
    CHECK_THROWS_WITH_AS(given.check(), R"(set in code: pin: expected true or false, but got "maybe"
set in code: backend: expected one of priority | sharded, but got "fast\n"
set in code: name: expected text, but got the list ["a"]
set in code: share: expected a number, but got "nan"
set in code: url: must start with redis://
key: is needed with a certificate
set in code: pni: unknown setting; did you mean pin?)",
                         config_error);
}

TEST_CASE("an unknown key is met with the nearest one, or with the choices") {
    const auto expect_advice = [](const std::string& key, const std::string& advice) {
        const options given{{key, 1}};
        for (const char* known : {"server.port", "server.address", "executors.default.threads"}) {
            given.allow(known);
        }
        const std::string message = "set in code: " + key + ": unknown setting; " + advice;
        CHECK_THROWS_WITH_AS(given.check(), message.c_str(), config_error);
    };
    expect_advice("server.prot", "did you mean server.port?");
    expect_advice("Server.Port", "did you mean server.port?");
    expect_advice("executor.default.thread", "did you mean executors.default.threads?");
    expect_advice("server.colour", "[server] has: address, port");
    expect_advice("executors.default", "[executors.default] has: threads");
    expect_advice("port", "did you mean server.port? the top level has: executors, server");
}

TEST_CASE("once check has passed, a failing read throws at once") {
    options given;
    given.check();
    given.set("threads", "many");
    CHECK_THROWS_AS((void)given.get("threads", 1), config_error);
    CHECK_THROWS_AS(given.reject("threads", "too many"), config_error);
}

TEST_CASE("sections share one store, in which the last value wins") {
    options top{{"executors.images.threads", 2}, {"executors.default.threads", 1}, {"executors.count", 2}};
    options images = top.section("executors").section("images");
    CHECK(images.name() == "executors.images");
    CHECK(top.section("executors").sections() == text_list{"default", "images"});
    images.set("threads", 8);
    CHECK(top.get("executors.images.threads", 0) == 8);
    CHECK(images.contains("threads"));
    CHECK(top.contains("executors.images"));
    CHECK_FALSE(top.contains("executors.image"));
    CHECK_THROWS_AS(images.check(), config_error);
    top.allow("executors");
    CHECK_NOTHROW(images.check());
}

TEST_CASE("options may be read and set from several threads") {
    const options shared;
    {
        const auto count_up = [](options own) {
            for (int turn = 0; turn < 50; ++turn) {
                own.set("count", own.get("count", 0) + 1);
            }
        };
        const std::jthread first{count_up, shared.section("first")};
        const std::jthread second{count_up, shared.section("second")};
    }
    CHECK(shared.get("first.count", 0) == 50);
    CHECK(shared.get("second.count", 0) == 50);
}

TEST_CASE("nearest suggests only a likely misspelling") {
    using sluice::detail::nearest;
    CHECK(nearest("imgaes", {"default", "images"}) == "images");
    CHECK(nearest("IO-Threads", {"threads", "io_threads"}) == "io_threads");
    CHECK_FALSE(nearest("video", {"default", "images"}));
    CHECK_FALSE(nearest("video", {}));
}

TEST_CASE("a required key has no default") {
    const options given{{"token", "secret"}, {"count", 3}};
    CHECK(given.require("token") == "secret");
    CHECK(given.require<int>("count") == 3);
    CHECK_NOTHROW(given.check());

    const options lacking;
    CHECK(lacking.section("shop").require("token").empty());
    CHECK_THROWS_WITH_AS(lacking.check(), "shop.token: it has no default, so it must be given", config_error);
}

}  // namespace
