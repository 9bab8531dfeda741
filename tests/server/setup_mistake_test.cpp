#include <csignal>
#include <cstdio>
#include <functional>
#include <thread>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice/sluice.hpp>

#include "support/settings_file.hpp"

namespace sluice::testing {
namespace {

struct ending {
    int status;
    std::string errors;

    [[nodiscard]] bool is_refusal_naming(std::string_view key) const {
        return WIFEXITED(status) && WEXITSTATUS(status) == 2 && errors.find(key) != std::string::npos;
    }
};

/// Runs `set_up` in a child process, as `main` would: nothing catches what it throws.
ending run_program(std::vector<const char*> arguments, const std::function<void(app&)>& set_up) {
    const settings_file errors{""};
    std::fflush(nullptr);
    const pid_t child = ::fork();
    if (child == 0) {
        ::dup2(::open(errors.path().c_str(), O_WRONLY), STDERR_FILENO);
        std::signal(SIGABRT, SIG_DFL);
        arguments.insert(arguments.begin(), {"program", "--check-config"});
        const settings given =
            settings::from_command_line(static_cast<int>(arguments.size()), arguments.data());
        std::thread{[&] {
            app program{given};
            set_up(program);
            ::_exit(program.run());
        }}.join();
    }
    int status = 0;
    REQUIRE(::waitpid(child, &status, 0) == child);
    return {status, errors.text()};
}

void use_token(app& program) {
    program.use(bearer_auth({.tokens = {{"shop", program.settings().require("shop.token")}}}));
}

TEST_CASE("a mistake in the set-up exits with 2 and names the key") {
    CHECK(run_program({"--set", "shop.token=secret"}, use_token).status == 0);
    CHECK(run_program({}, use_token).is_refusal_naming("shop.token"));
    CHECK(run_program({"--set", "shop.token="}, use_token).is_refusal_naming("shop.token"));
    CHECK(run_program({"--set", "shop.rate=0"}, [](app& program) {
              program.use(rate_limit({.requests = program.settings().get("shop.rate", 10U)}));
          }).is_refusal_naming("shop.rate"));
    CHECK(
        run_program({}, [](app& program) { program.get("no-slash", [] {}); }).is_refusal_naming("no-slash"));
}

TEST_CASE("the report of a mistake does not show the value") {
    const ending result = run_program({"--set", "shop.token=top secret"}, use_token);
    CHECK(result.is_refusal_naming("shop.token"));
    CHECK(result.errors.find("top secret") == std::string::npos);
}

TEST_CASE("any exception that follows a missing key is reported as that mistake") {
    CHECK(run_program({}, [](app& program) {
              throw std::runtime_error{"cannot open '" + program.settings().require("shop.database") + "'"};
          }).is_refusal_naming("shop.database"));
}

TEST_CASE("any other exception still aborts the program") {
    const ending result = run_program({}, [](app&) { throw std::runtime_error{"a bug"}; });
    CHECK(WIFSIGNALED(result.status));
    CHECK(result.errors.find("a bug") != std::string::npos);
}

}  // namespace
}  // namespace sluice::testing
