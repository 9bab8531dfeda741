#include <array>
#include <csignal>

#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <sluice/io/detail/descriptor.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

using detail::descriptor;

/// An app with its own log, and a pipe in place of stderr.
struct logging_to_pipe {
    logging_to_pipe() {
        std::signal(SIGPIPE, SIG_DFL);
        std::array<int, 2> ends{};
        REQUIRE(::pipe(ends.data()) == 0);
        reader = descriptor{ends[0]};
        ::fcntl(reader.get(), F_SETFL, O_NONBLOCK);
        ::dup2(descriptor{ends[1]}.get(), STDERR_FILENO);
        server.get("/log/{size}", {.executor = "default"}, [this](const request& req) {
            server.log().info(std::string(req.param<std::size_t>("size"), 'x') + " end");
        });
        server.start();
    }
    ~logging_to_pipe() {
        server.stop();
        server.wait();
        ::dup2(usual.get(), STDERR_FILENO);
    }

    int log(int size) { return http_client{server.port()}.get("/log/" + std::to_string(size)).status; }

    std::string read_all() const {
        std::string text;
        std::array<char, 4096> piece{};
        for (ssize_t size = 0; (size = ::read(reader.get(), piece.data(), piece.size())) > 0;) {
            text.append(piece.data(), static_cast<std::size_t>(size));
        }
        return text;
    }

    descriptor usual{::dup(STDERR_FILENO)};
    descriptor reader;
    app server{test_settings()};
};

TEST_CASE_FIXTURE(logging_to_pipe, "a log whose reader has gone, or whose disk is full, harms no request") {
    CHECK(log(1) == 204);
    CHECK(read_all().ends_with("[info] x end\n"));
    reader = {};
    CHECK(log(1) == 204);
    ::dup2(descriptor{::open("/dev/full", O_WRONLY | O_CLOEXEC)}.get(), STDERR_FILENO);
    CHECK(log(1) == 204);
}

TEST_CASE_FIXTURE(logging_to_pipe,
                  "a log that nobody reads holds up no request, and says later what it lost") {
    CHECK(log(2'000'000) == 204);
    CHECK(log(1) == 204);
    CHECK(log(1) == 204);
    CHECK(read_all().ends_with('x'));

    CHECK(log(2) == 204);
    const std::string later = read_all();
    CAPTURE(later);
    CHECK(later.starts_with("\n["));
    CHECK(later.find("[warning] 3 records could not be written\n") != std::string::npos);
    CHECK(later.ends_with("[info] xx end\n"));
}

TEST_CASE_FIXTURE(logging_to_pipe, "a terminal that nobody reads holds up no request") {
    const descriptor terminal{::posix_openpt(O_RDWR | O_NOCTTY)};
    std::array<char, 64> name{};
    REQUIRE((::unlockpt(terminal.get()) == 0 && ::ptsname_r(terminal.get(), name.data(), name.size()) == 0));
    ::dup2(descriptor{::open(name.data(), O_WRONLY | O_NOCTTY | O_CLOEXEC)}.get(), STDERR_FILENO);
    CHECK(log(2'000'000) == 204);
}

TEST_CASE("a host's log that throws harms no request") {
    struct broken_sink : spdlog::sinks::base_sink<std::mutex> {
        void sink_it_(const spdlog::details::log_msg&) override { throw 7; }
        void flush_() override {}
    };
    const auto log = std::make_shared<spdlog::logger>("broken", std::make_shared<broken_sink>());
    log->set_error_handler([](const std::string&) {});
    app server{test_settings(), {.log = log}};
    server.get("/throws", [] { throw std::runtime_error{"for the log"}; });
    server.start();
    CHECK(http_client{server.port()}.get("/throws").status == 500);
}

}  // namespace
}  // namespace sluice::testing
