#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice/server/settings.hpp>

#include "support/settings_file.hpp"

namespace {

using namespace std::string_literals;
using sluice::config_error;
using sluice::settings;
using sluice::testing::settings_file;
using text_list = std::vector<std::string>;

// NOLINTBEGIN(concurrency-mt-unsafe): these tests start no threads
class scoped_variable {
public:
    scoped_variable(const char* name, const char* value) : name_{name} { setenv(name, value, 1); }
    ~scoped_variable() { unsetenv(name_); }

private:
    const char* name_;
};
// NOLINTEND(concurrency-mt-unsafe)

settings from_flags(const text_list& flags, const settings& defaults = {}) {
    std::vector<const char*> argv{"program"};
    for (const std::string& flag : flags) {
        argv.push_back(flag.c_str());
    }
    return settings::from_command_line(static_cast<int>(argv.size()), argv.data(), defaults);
}

/// Checks that the flags end a process with `status`, after it wrote `part` to the descriptor `stream`.
void expect_exit(const text_list& flags, int status, int stream, const std::string& part) {
    const settings_file output{""};
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
        dup2(open(output.path().c_str(), O_WRONLY), stream);
        from_flags(flags);
        _exit(99);
    }
    int ending = 0;
    REQUIRE(waitpid(child, &ending, 0) == child);
    CHECK(WIFEXITED(ending));
    CHECK(WEXITSTATUS(ending) == status);
    CHECK(output.text().c_str() == doctest::Contains(part.c_str()));
}

TEST_CASE("each source of settings overrides those before it") {
    const settings defaults{{"s.a", "code"}, {"s.b", "code"}};
    const settings_file file{"[s]\nb = 'file'\nc = 'file'\n"};
    const scoped_variable c{"SLUICE_S__C", "environment"};
    const scoped_variable d{"SLUICE_S__D", "environment"};
    settings given = from_flags({"--set", "s.d=flag", "--set=s.e=flag", "--config", file.path()}, defaults);
    given.set("s.e", "later");

    const auto values = [](const settings& from) {
        text_list read;
        for (const char* key : {"s.a", "s.b", "s.c", "s.d", "s.e"}) {
            read.push_back(from.get(key, "unset"));
        }
        return read;
    };
    CHECK(values(given) == text_list{"code", "file", "environment", "flag", "later"});
    CHECK(values(defaults) == text_list{"code", "code", "unset", "unset", "unset"});

    SUBCASE("and still does once the file is read again") {
        file.write("[s]\na = 'new'\nc = 'new'\nd = 'new'\ne = 'new'\n");
        const settings fresh = given.reloaded();
        CHECK(fresh.to_toml().empty());
        CHECK(values(fresh) == text_list{"new", "code", "environment", "flag", "later"});
        CHECK(given.get("s.b", "") == "file");
    }
}

TEST_CASE("reloading follows a file that was empty, and refuses one that broke") {
    const settings_file file{""};
    const settings given = settings::from_file(file.path());
    file.write("port = 1");
    CHECK(given.reloaded().get("port", 0) == 1);
    file.write("port =");
    CHECK_THROWS_AS((void)given.reloaded(), config_error);
}

TEST_CASE("a mistake names its file and line, its variable or its flag") {
    const settings_file file{"[server]\n\nprot = 1\nport = 'http'\n"};
    const scoped_variable typo{"SLUICE_SERVER__POTR", "2"};
    const scoped_variable not_a_setting{"SLUICE_PORT", "tcp://service"};
    const settings given = from_flags({"--config", file.path(), "--set", "sever.port=3"});
    CHECK(given.get<std::uint16_t>("server.port", 80) == 80);
    const std::string report =
        file.path() + ":4: server.port: expected an integer from 0 to 65535, but got \"http\"\n" +
        file.path() + ":3: server.prot: unknown setting; did you mean server.port?\n" +
        "SLUICE_SERVER__POTR: server.potr: unknown setting; did you mean server.port?\n"
        "--set: sever.port: unknown setting; did you mean server.port?";
    CHECK_THROWS_WITH_AS(given.check(), report.c_str(), config_error);
}

TEST_CASE("a variable matches a key in any case, and can add a section") {
    const settings_file file{"[executors.Image-Work]\nthreads = 1\n[executors.bare]\n"};
    const scoped_variable known{"SLUICE_EXECUTORS__IMAGE_WORK__THREADS", "4"};
    const scoped_variable added{"SLUICE_EXECUTORS__VIDEO__THREADS", "5"};
    const sluice::options executors = from_flags({"--config", file.path()}).section("executors");
    CHECK(executors.sections() == text_list{"Image-Work", "bare", "video"});
    CHECK(executors.get("Image-Work.threads", 0) == 4);
    CHECK(executors.get("video.threads", 0) == 5);
    CHECK_NOTHROW(executors.check());
}

TEST_CASE("a flag's value may be bare, quoted or a TOML list") {
    const auto given = [](const char* assignment) { return from_flags({"--set", assignment}); };
    CHECK(given("a.b=\"x y\"").get("a.b", "") == "x y");
    CHECK(given("a.b=' x '").get("a.b", "") == " x ");
    CHECK(given(" a.b = x=y #z ").get("a.b", "") == "x=y #z");
    CHECK(given("a.b=[::1]").get("a.b", "") == "[::1]");
    CHECK(given("a.b=").get("a.b", "fallback").empty());
    CHECK(given("a.b=1.10").get("a.b", "") == "1.10");
    CHECK(given("a.b=x,y").get("a.b", text_list{}) == text_list{"x", "y"});
    CHECK(given("a.b=['x,y', 2]").get("a.b", text_list{}) == text_list{"x,y", "2"});
}

TEST_CASE("flags say what the program should do, and the last file counts") {
    CHECK(from_flags({}).requested() == sluice::settings::command::serve);
    CHECK(from_flags({"--print-config"}).requested() == sluice::settings::command::print_config);
    CHECK(from_flags({"--check-config"}).requested() == sluice::settings::command::check_config);
    const settings_file first{"a = 1"};
    const settings_file second{"a = 2"};
    CHECK(from_flags({"--config", first.path(), "--config", second.path()}).get("a", 0) == 2);
}

TEST_CASE("help and a bad command line end the program") {
    const settings_file broken{"a = 1\nb = two\n"};
    expect_exit({"--help"}, 0, STDOUT_FILENO, "SLUICE_EXECUTORS__DEFAULT__BACKEND");
    expect_exit({"--prot"}, 2, STDERR_FILENO, "--prot");
    for (const char* malformed : {"server.port", "=1", "server..port=1"}) {
        expect_exit({"--set", malformed}, 2, STDERR_FILENO, "expected KEY=VALUE");
    }
    expect_exit({"--config", broken.path()}, 2, STDERR_FILENO, broken.path() + ":2: not valid TOML");
}

TEST_CASE("a settings file reads the same however it was saved") {
    for (const char* text :
         {"[server]\nport = 81\n", "\xEF\xBB\xBF[server]\nport = 81\n", "[server]\r\nport = 81\r\n",
          "\n [ server ] \n\tport=81 # note", "server.port = '81'", "server = { port = 0x51 }"}) {
        CHECK(settings::from_file(settings_file{text}.path()).get("server.port", 0) == 81);
    }
    for (const char* text : {"", "\xEF\xBB\xBF", "# nothing", "[tls]"}) {
        CHECK_NOTHROW(settings::from_file(settings_file{text}.path()).check());
    }
}

TEST_CASE("a settings file that cannot be used says why") {
    const auto expect_refusal = [](const std::string& path, const char* cause) {
        CHECK_THROWS_WITH_AS((void)settings::from_file(path), doctest::Contains(cause), config_error);
    };
    const settings_file file{"\xFF\xFEx\0=\0001\0"s};
    expect_refusal(file.path(), "UTF-16");
    expect_refusal(file.folder(), "Is a directory");
    expect_refusal(file.folder() + "/absent.toml",
                   "absent.toml: cannot read the settings file: No such file");
    file.write("\n[[server]]\nport = 1");
    expect_refusal(file.path(), "sluice.toml:2: server: a list may hold only");
}

TEST_CASE("a relative path starts at the folder of the file that gave it") {
    const settings_file file{"near = 'public'\nfar = '/srv'\nnone = ''\n"};
    const settings given =
        from_flags({"--config", std::filesystem::relative(file.path()), "--set", "flag=here"});
    CHECK(std::filesystem::path{given.path("near", "")}.is_absolute());
    CHECK(std::filesystem::weakly_canonical(given.path("near", "")) ==
          std::filesystem::canonical(file.folder()) / "public");
    CHECK(given.path("far", "") == "/srv");
    CHECK(given.path("none", "fallback").empty());
    CHECK(given.path("flag", "") == "here");
    CHECK(given.path("unset", "there") == "there");
}

TEST_CASE("the printed settings are those that were read, and read back the same") {
    const settings given{{"server.port", "81"}, {"server.unused", 1}};
    given.allow("server.unused");
    CHECK(given.get("server.port", 80) == 81);
    std::ignore = given.get("my app.é.text", "a \"b\"\\\n");
    std::ignore = given.get("my app.é.list", text_list{"x,y", ""});
    std::ignore = given.get("server.large", UINT64_MAX);
    std::ignore = given.get("server.share", 0.1);
    std::ignore = given.get("top", true);
    CHECK(given.to_toml() == R"(top = true

[server]
port = 81
large = "18446744073709551615"
share = 0.1

["my app"."é"]
text = "a \"b\"\\\n"
list = ["x,y", ""]
)");

    const settings again = settings::from_toml(given.to_toml());
    CHECK(again.get("server.port", 0) == 81);
    CHECK(again.get("my app.é.text", "") == "a \"b\"\\\n");
    CHECK(again.get("my app.é.list", text_list{}) == text_list{"x,y", ""});
    CHECK(again.get<std::uint64_t>("server.large", 0) == UINT64_MAX);
    CHECK(again.get("server.share", 0.0) == 0.1);
    CHECK(again.get("top", false));
    CHECK_NOTHROW(again.check());
}

TEST_CASE("every real number is printed as TOML") {
    for (const double number : {0.0, -2.0, 1e16, 1e100, 1e-7, 1.0 / 3}) {
        const settings given;
        std::ignore = given.get("x", number);
        CHECK(settings::from_toml(given.to_toml()).get("x", 5.0) == number);
    }
}

TEST_CASE("a copy of settings keeps the reads so far, and shares nothing later") {
    const settings original{{"mine.key", 1}};
    CHECK(original.get("mine.key", 0) == 1);
    settings copy = original;
    CHECK_NOTHROW(copy.check());
    copy.set("mine.key", 2);
    CHECK(original.get("mine.key", 0) == 1);
    copy = original;
    copy.set("other", 3);
    CHECK(copy.get("mine.key", 0) == 1);
    CHECK_FALSE(original.contains("other"));
}

}  // namespace
