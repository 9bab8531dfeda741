#include "load/url.hpp"
#include "logs/access_line.hpp"
#include "targets/target.hpp"

// What sluice-bench reads.

namespace sluice::fuzz {
namespace {

void check_logs(std::string_view input) {
    if (const std::optional<bench::logged_request> line = bench::parse_access_line(input)) {
        expect(!line->method.empty() && !line->target.empty(), "a request has a method and a target");
    }
    if (const std::optional<bench::url> typed = bench::parse_typed_url(input)) {
        expect(typed->target().find_first_of(" \r\n") == std::string::npos, "a URL fits a request line");
    }
    expect(bench::request_target(input).find_first_of(" \r\n") == std::string::npos,
           "a target fits a request line");
}

}  // namespace

target logs_target() {
    return {
        "logs",
        check_logs,
        {R"(Jan 02 host shop[7]: time=2027-01-02T03:04:05.678Z client=::1 method=GET target="/a b?c=\"" status=200 ms=1.5 queue_ms=0.1)",
         R"({"log":"{\"time\":\"2027-01-02T03:04:05Z\",\"method\":\"PUT\",\"target\":\"/a\",\"status\":503}\n"})",
         "https://[::1]:8443/a b?c#d", "localhost:8080"}};
}

}  // namespace sluice::fuzz
