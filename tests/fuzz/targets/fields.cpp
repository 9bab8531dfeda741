#include <sluice/sluice.hpp>

#include "background/job_owner.hpp"
#include "background/preferences.hpp"
#include "http/credentials.hpp"
#include "targets/lone_request.hpp"

namespace sluice::fuzz {
namespace {

/// An app with all the middleware that reads header fields.
struct layered {
    layered() {
        service.use(trusted_proxies({.networks = {"127.0.0.1", "10.0.0.0/8", "fd00::/8"}}));
        service.use(
            trusted_proxies({.networks = {"127.0.0.1", "10.0.0.0/8"}, .header = proxy_header::forwarded}));
        service.use(request_id());
        service.use(traceparent());
        service.use(cors({.origins = {"https://*.example"}, .methods = {"PUT"}, .credentials = true}));
        try {
            service.use(compression({.level = 1, .min_bytes = 1}));
        } catch (const config_error&) {  // NOLINT(bugprone-empty-catch): no coding was built
        }
        service.group("", basic_auth({.users = {{"user", "secret"}}})).get("/", [](attached<principal> who) {
            return who->name;
        });
        service.group("", same_origin()).post("/form", [] {});
        service.get("/heavy", {.executor = "default"}, [] {});
        client.emplace(service);
    }

    app service{{{"executors.default.backend", "inline"}}};
    std::optional<test_client> client;
};

void check_fields(std::string_view input) {
    static layered bench;
    text_pairs headers;
    for (const auto& [name, value] : fields_from(
             input, {"Authorization", "Accept-Encoding", "X-Forwarded-For", "Forwarded", "X-Request-Id",
                     "traceparent", "tracestate", "Origin", "Access-Control-Request-Method",
                     "Access-Control-Request-Headers", "grpc-timeout", "x-envoy-expected-rq-timeout-ms",
                     "X-Real-IP", "Sec-Fetch-Site", "Prefer", "Idempotency-Key", "Referer"})) {
        headers.emplace_back(name, value);
    }
    expect(
        bench.client->send({.target = "/heavy", .headers = headers}).code() != status::internal_server_error,
        "no timeout gives a 500");
    expect(bench.client->send({.method = "POST", .target = "/form", .headers = headers}).code() <
               status::internal_server_error,
           "no origin gives a 500");
    const lone_request req{fields_from(input, {"Prefer", "Idempotency-Key"})};
    expect(detail::jobs::preferences{req}.wait <= std::chrono::hours{1}, "a wait is bounded");
    std::ignore = detail::jobs::idempotency_key(req);
    const std::string shown = detail::without_credentials(input);
    expect(detail::without_credentials(shown) == shown, "credentials are hidden at once");
    for (const char* const method : {"GET", "OPTIONS"}) {
        const response answer = bench.client->send({.method = method, .headers = headers});
        expect(answer.code() < status::internal_server_error, "no field gives a 500");
        expect(answer.code() != status::ok || input.find("dXNlcjpzZWNyZX") != std::string_view::npos,
               "only the password lets a client in");
        expect(answer.header("traceparent")->size() == 55, "the trace is well formed");
        const std::string_view origin = answer.header("Access-Control-Allow-Origin").value_or("a.example");
        expect(detail::equals_ignoring_case(origin.substr(origin.rfind('.')), ".example"),
               "only the given origins are allowed");
    }
}

}  // namespace

target fields_target() {
    return {"fields",
            check_fields,
            {"Basic dXNlcjpzZWNyZXQ=\nbr;q=0.5, gzip, *;q=0\n192.0.2.1:80, [fd00::1], "
             "10.0.0.1\nfor=\"[::1]:8\";by=\"a\\\",\", for=10.0.0.2\nr-17\n"
             "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01\na=1,b=2\nhttps://a.example\nPUT\nx-a, "
             "x-b\n20S\n1500.5\n192.0.2.9\ncross-site\nrespond-async, wait=10\n\"key\"\n/a?api_key=1&b=2"}};
}

}  // namespace sluice::fuzz
