#include <algorithm>
#include <atomic>

#include <boost/json/parse.hpp>
#include <fcntl.h>
#include <sys/stat.h>

#include <sluice/io/detail/descriptor.hpp>

#include "layered_app.hpp"
#include "support/settings_file.hpp"

namespace sluice::testing {
namespace {

const std::string callers_trace = "0123456789abcdef0123456789abcdef";
const std::string callers_span = "00000000000000a1";
const std::string callers_ids = callers_trace + '-' + callers_span;

trace_context trace_for(text_pairs headers, traceparent_options options = {}) {
    trace_context seen;
    layered_app app{traceparent(options)};
    app.get("/trace", [&](attached<trace_context> trace) { seen = *trace; });
    const response answer = app.ask("/trace", std::move(headers));
    CHECK(field_of(answer, "traceparent") == seen.traceparent());
    CHECK(seen.traceparent().size() == 55);
    return seen;
}

/// Has `use` work with an app that keeps an access log, and returns the lines once that is destroyed.
std::vector<std::string> access_lines(access_log_format format,
                                      const std::function<void(layered_app&)>& use) {
    std::vector<std::string> lines;
    {
        layered_app app{access_log(
            {.format = format, .write = [&](std::string_view line) { lines.emplace_back(line); }})};
        use(app);
    }
    return lines;
}

TEST_CASE("request_id keeps a well-formed id, and replaces any other with a new one") {
    layered_app app{request_id()};
    app.get("/id", [](attached<correlation_id> id) { return id->text; });
    CHECK(app.ask("/id", {{"x-request-id", "abc-123"}}).body() == "abc-123");
    CHECK(field_of(app.ask("/absent", {{"X-Request-Id", "abc-123"}}), "X-Request-Id") == "abc-123");

    std::string previous;
    for (const std::string& given : {""s, "a] [b"s, "\x1b[0m"s, "é"s, std::string(129, 'a')}) {
        const response answer = app.ask("/id", {{"X-Request-Id", given}});
        CHECK(answer.body().size() == 32);
        CHECK(field_of(answer, "X-Request-Id") == answer.body());
        CHECK(std::exchange(previous, answer.body()) != answer.body());
    }
}

TEST_CASE("request_id can have another field, and ignore what comes") {
    layered_app app{request_id({.header = "X-Id", .accept_incoming = false})};
    CHECK(field_of(app.ask("/hello", {{"X-Id", "mine"}}), "X-Id").size() == 32);
    expect_mistake(request_id, {.header = "X Id"}, "give .header");
}

TEST_CASE("traceparent joins the caller's trace with a span of its own") {
    const trace_context trace = trace_for(
        {{"traceparent", "00-" + callers_ids + "-01"}, {"tracestate", "a=1"}, {"tracestate", "b=2"}});
    CHECK(trace.trace_id == callers_trace);
    CHECK(trace.parent_id == callers_span);
    CHECK(trace.span_id != callers_span);
    CHECK(trace.flags == "01");
    CHECK(trace.state == "a=1, b=2");

    const trace_context later = trace_for({{"traceparent", "07-" + callers_ids + "-f1-more"},
                                           {"tracestate", "a=1,b=" + std::string(600, 'x')}});
    CHECK(later.trace_id == callers_trace);
    CHECK(later.flags == "01");
    CHECK(later.state == "a=1");
}

TEST_CASE("traceparent begins a trace unless it can join one") {
    const std::string good = "00-" + callers_ids + "-01";
    for (const std::string& given :
         {""s, good + '-', good + "-more", good + '0', "ff-" + callers_ids + "-01", "00-" + callers_ids,
          "00-" + callers_ids + "-0A", "00-" + std::string(32, '0') + '-' + callers_span + "-01",
          "00-" + callers_trace + '-' + std::string(16, '0') + "-01"}) {
        CAPTURE(given);
        const trace_context trace = trace_for({{"traceparent", given}, {"tracestate", "a=1"}});
        CHECK(trace.trace_id != callers_trace);
        CHECK(trace.parent_id.empty());
        CHECK(trace.state.empty());
    }
    CHECK(trace_for({{"traceparent", good}, {"traceparent", good}}).parent_id.empty());
    CHECK(trace_for({{"traceparent", good}}, {.accept_incoming = false}).parent_id.empty());
}

TEST_CASE("the ids begin every record about a request, on whichever thread, and no other") {
    test_server server{{one_worker}};
    const auto note = [&server] { server.log().warn("noted"); };
    const auto note_around_step = [&]() -> task<> {
        co_await server.executor().run(note);
        note();
    };
    routes tagged = server.group("/tagged", request_id(), traceparent());
    tagged.get("/light", note);
    tagged.get("/heavy", {.executor = "default"}, note);
    tagged.get("/step", note_around_step);
    tagged.get("/heavy-step", {.executor = "default"}, note_around_step);
    tagged.get("/throw", {.executor = "default"}, [] { throw std::runtime_error{"broken"}; });
    server.get("/untagged", {.executor = "default"}, note);

    http_client client = server.connect();
    for (const auto& [name, records] :
         {std::pair{"light"s, 1U}, {"heavy", 1U}, {"step", 2U}, {"heavy-step", 2U}, {"throw", 1U}}) {
        CAPTURE(name);
        client.get("/tagged/" + name,
                   "X-Request-Id: " + name + "\r\ntraceparent: 00-" + callers_ids + "-01\r\n");
        CHECK(server.logged.count('[' + name + " trace=" + callers_trace + "] ") == records);
    }
    client.get("/untagged");
    CHECK(server.logged.count(": noted") == 1);
}

TEST_CASE("access_log writes a line for each answer, with what the middleware behind it found out") {
    const std::vector<std::string> lines = access_lines(access_log_format::text, [](layered_app& app) {
        routes api =
            app.group("/v1", request_id(), traceparent(), bearer_auth({.tokens = {{"ann", "secret"}}}));
        api.get("/slow", [&] {
            app.clock.advance(1500us);
            return "done";
        });
        app.get("/stream", [] { return stream([] { return std::optional<std::string>{}; }); });
        app.ask("/v1/slow?a=1", {{"Authorization", "Bearer secret"},
                                 {"X-Request-Id", "r1"},
                                 {"traceparent", "00-" + callers_ids + "-01"},
                                 {"User-Agent", "a \"b\"\n"}});
        app.send({.method = "HEAD", .target = "/absent"});
        app.ask("/stream");
    });
    REQUIRE(lines.size() == 3);
    const std::size_t time_size = "time=2000-01-01T00:00:00.000Z "sv.size();
    CHECK(lines[0].substr(time_size) ==
          R"(client=127.0.0.1 method=GET target="/v1/slow?a=1" status=200 bytes=4 ms=1.500 user=ann )"
          "request_id=r1 trace_id=" +
              callers_trace + R"( user_agent="a \"b\"\u000a")");
    CHECK(lines[1].substr(time_size) ==
          "client=127.0.0.1 method=HEAD target=/absent status=404 bytes=0 ms=0.000");
    CHECK(lines[2].ends_with("target=/stream status=200 bytes=0 ms=0.000"));
}

TEST_CASE("access_log writes valid JSON, whatever a client sends") {
    const text_pairs sent_and_logged{{R"(","status":1,"\)", R"(","status":1,"\)"},
                                     {"é😀\t\x7f\u0085\u2028", "é😀\t\x7f\u0085\u2028"},
                                     {"\xff(\xc3(\xc0\x80(\xed\xa0\x80(\xe2\x82", "�(�(��(���(��"},
                                     {std::string(2047, 'a') + "é", std::string(2047, 'a') + "�..."}};
    const std::vector<std::string> lines = access_lines(access_log_format::json, [&](layered_app& app) {
        for (const auto& each : sent_and_logged) {
            app.ask("/hello", {{"User-Agent", each.first}});
        }
    });
    REQUIRE(lines.size() == sent_and_logged.size());
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const boost::json::value line = boost::json::parse(lines[index]);
        CHECK(line.at("status").as_int64() == 200);
        CHECK(std::string{line.at("user_agent").as_string()} == sent_and_logged[index].second);
    }
    CHECK(lines[1].ends_with(R"("é😀\u0009\u007f\u0085\u2028"})"));
}

TEST_CASE("access_log appends to a file, and has written everything once the app is gone") {
    const settings_file file{"earlier\n"};
    {
        layered_app app{access_log({.to = file.path()})};
        for (int count = 0; count < 200; ++count) {
            app.ask("/hello");
        }
    }
    const std::string text = file.text();
    CHECK(text.starts_with("earlier\ntime="));
    CHECK(std::ranges::count(text, '\n') == 201);
}

TEST_CASE("a stalled access log holds up no request, and says how many lines it dropped") {
    gate stall;
    std::atomic<int> written{0};
    const auto write = [&](std::string_view) {
        stall.pass();
        ++written;
    };
    layered_app app{access_log({.write = write, .max_queue_bytes = 1})};
    app.ask("/hello");
    stall.wait_for_arrivals(1);
    for (int count = 0; count < 10; ++count) {
        CHECK(app.ask("/hello").body() == "hello");
    }
    stall.open();
    app.logged.wait_for("lost 9 of its lines");
    CHECK(written == 2);
    CHECK(app.logged.count(".max_queue_bytes") == 1);
}

TEST_CASE("an access log that cannot be written harms nothing, and says why") {
    const auto expect_warning = [](middleware log, std::string_view reason) {
        layered_app app{std::move(log)};
        CHECK(app.ask("/hello").body() == "hello");
        app.logged.wait_for(reason);
    };
    expect_warning(access_log({.write = [](std::string_view) { throw std::runtime_error{"no room"}; }}),
                   "no room");

    const settings_file beside{""};
    const std::string pipe = beside.folder() + "/pipe";
    REQUIRE(::mkfifo(pipe.c_str(), 0600) == 0);
    detail::descriptor reader{::open(pipe.c_str(), O_RDWR | O_NONBLOCK)};
    middleware to_full_pipe = access_log({.to = pipe});
    middleware to_closed_pipe = access_log({.to = pipe});
    const std::string more_than_fits(4_MiB, 'x');
    REQUIRE(::write(reader.get(), more_than_fits.data(), more_than_fits.size()) > 0);
    expect_warning(std::move(to_full_pipe), "timed out");
    reader = {};
    expect_warning(std::move(to_closed_pipe), "Broken pipe");
}

TEST_CASE("access_log names the cure for options that could not work") {
    const settings_file beside{""};
    expect_mistake(access_log, {.to = beside.folder() + "/absent/log"}, "No such file or directory");
    expect_mistake(access_log, {.to = "stdout", .write = [](std::string_view) {}}, "both .to and .write");
    expect_mistake(access_log, {.max_queue_bytes = 0}, "above 0");
}

}  // namespace
}  // namespace sluice::testing
