#include "calling_server.hpp"

namespace sluice::testing {
namespace {

const std::string gzip_of_ok{"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xcf\x06\0\x47\xdd\xdc\x79\x02\0\0\0", 22};

/// One call, whose answer the test gives. `/whole` returns that, and `/pieces` reads it as a stream.
struct answered_call {
    answered_call() {
        server.get("/whole", [this](const request& req) {
            return server.other.send(
                outgoing_request{req.query("method").value_or(std::string{req.method()}), "/"});
        });
        server.get("/pieces", [this]() -> task<std::string> {
            upstream_stream body = co_await server.other.get<upstream_stream>("/");
            std::string all;
            while (const std::optional<std::string> piece = co_await body.next()) {
                all += *piece;
            }
            co_return all;
        });
    }

    http_response answer_with(const std::string& sent, std::string_view target = "/whole",
                              std::string_view method = "GET") {
        http_client client = server.begin(target, method);
        http_client caller = remote.accept();
        read_request(caller);
        caller.send(sent);
        caller.close();
        http_response answer = method == "HEAD" ? client.read_head() : client.read();
        wait_until([this] { return server.upstream_metric("connections") == 0; });
        return answer;
    }

    scripted_upstream remote;
    calling_server server{remote.url(),
                          {{"upstreams.other.retries", 0}, {"upstreams.other.max_response_bytes", 1000}}};
};

TEST_CASE_FIXTURE(answered_call, "answers as servers really send them") {
    for (
        const std::string& sent : {
            "HTTP/1.1 103 Early\r\nName: early\r\n\r\n" + answer_text(200, "ok", "Name: a b\r\n"),
            "HTTP/1.0 200 OK\nName:a b \n\nok"s,
            answer_text(200, "ok", "Name: a\r\n\tb\r\nConnection: close\r\nBad name: x\r\n"),
            answer_text(200, "ok", "Name: a\r\n b\r\n"),
            answer_text(200, "ok", "Name : a b\r\nContent-Length: 2\r\n"),
            answer_text(200, "ok", "Name: a b\r\nContent-Encoding: UTF-8, aws-chunked\r\n"),
            answer_text(200, "2\r\nok\r\n0\r\n\r\n", "Name: a b\r\nTransfer-Encoding: chunked\r\n"),
            "HTTP/1.1 200\r\nName: a b\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\nName: late\r\n\r\n"s,
        }) {
        CAPTURE(sent);
        const http_response answer = answer_with(sent);
        CHECK(answer.body == "ok");
        CHECK(answer.header("Name") == "a b");
        CHECK((answer.header("Content-Encoding") + answer.header("Connection")).empty());
    }
}

#ifdef SLUICE_WITH_ZLIB
TEST_CASE_FIXTURE(answered_call,
                  "a compressed answer is decoded whole, or fails, however it is framed or read") {
    const std::string coded = "Content-Encoding: gzip, aws-chunked\r\n";
    const std::string half = gzip_of_ok.substr(0, 14);
    for (const char* target : {"/whole", "/pieces"}) {
        CAPTURE(target);
        const http_response members = answer_with(answer_text(200, gzip_of_ok + gzip_of_ok, coded), target);
        CHECK(members.body == "okok");
        CHECK(members.header("Content-Encoding").empty());
        CHECK(answer_with(answer_text(200, "", coded), target).status == 200);
        for (const std::string& sent :
             {"HTTP/1.1 200 OK\r\n" + coded + "\r\n" + half, answer_text(200, half, coded),
              "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n" + coded + "\r\ne\r\n" + half +
                  "\r\n0\r\n\r\n",
              answer_text(200, "plain text", coded),
              answer_text(200, "ok", "Content-Encoding: compress\r\n")}) {
            CAPTURE(sent);
            CHECK(answer_with(sent, target).status == 502);
        }
    }
    std::string many;
    for (int count = 0; count < 501; ++count) {
        many += gzip_of_ok;
    }
    CHECK(answer_with(answer_text(200, many, coded)).status == 502);
    CHECK(answer_with(answer_text(200, many, coded), "/pieces").body.size() == 1002);
}
#endif

TEST_CASE_FIXTURE(answered_call, "a range of a compressed body stays as it came") {
    const http_response answer = answer_with(answer_text(
        206, gzip_of_ok.substr(0, 10), "Content-Encoding: gzip\r\nContent-Range: bytes 0-9/22\r\n"));
    CHECK(answer.body == gzip_of_ok.substr(0, 10));
    CHECK(answer.header("Content-Encoding") == "gzip");
}

TEST_CASE_FIXTURE(answered_call, "fields that are meant for one hop are not passed on") {
    const http_response answer = answer_with(
        answer_text(200, "",
                    "X-Inner: 1\r\nConnection: x-inner, X-Other\r\nX-Other: 1\r\nProxy-Authenticate: "
                    "Basic\r\nAlt-Svc: h3=\":443\"\r\n"
                    "Keep-Alive: timeout=5\r\nServer: other\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"));
    for (const char* name :
         {"X-Inner", "X-Other", "Proxy-Authenticate", "Alt-Svc", "Keep-Alive", "Connection"}) {
        CHECK_MESSAGE(answer.header(name).empty(), name);
    }
    CHECK(answer.header("Server") == "other");
    CHECK(answer.header("Set-Cookie") == "a=1, b=2");
}

TEST_CASE_FIXTURE(answered_call, "the answer to HEAD keeps its length, and none is made up") {
    const std::string with_length = "HTTP/1.1 200 OK\r\nContent-Length: 1234\r\n\r\n";
    CHECK(answer_with(with_length, "/whole", "HEAD").header("Content-Length") == "1234");
    CHECK(answer_with("HTTP/1.1 200 OK\r\n\r\n", "/whole", "HEAD").header("Content-Length").empty());
    CHECK(answer_with(with_length, "/whole?method=HEAD").header("Content-Length") == "0");
}

TEST_CASE("JSON is read from an answer without content, and from one in ISO-8859-1") {
    calling_server server{""};
    server.other.replace_with([](const outgoing_request& asked) -> response {
        if (asked.target() == "/none") {
            return status::no_content;
        }
        return {asked.target() == "/latin" ? "[\"Ren\xE9\x65\"]" : "[\"Renée\"]",
                "application/json; charset=ISO-8859-1"};
    });
    server.start();
    using names = std::vector<std::string>;
    CHECK_FALSE(sync_wait(server.other.get<std::optional<names>>("/none")));
    CHECK(failure_of(server.other.get<names>("/none")) == upstream_failure::invalid);
    CHECK(sync_wait(server.other.get<names>("/latin")) == names{"Renée"});
    CHECK(sync_wait(server.other.get<names>("/mislabelled")) == names{"Renée"});
}

TEST_CASE("an answer that is malformed, endless or too large fails, and its connection is closed") {
    const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    std::string interims;
    while (interims.size() < 70'000) {
        interims += "HTTP/1.1 100 Continue\r\n\r\n";
    }
    const scripted_upstream remote;
    calling_server server{remote.url(), {{"upstreams.other.max_response_bytes", 1000}}};
    int count = 0;
    for (const std::string& sent :
         {"SSH-2.0-server\r\n"s, "HTTP/1.1 200 OK\r\nContent-Length: 1001\r\n\r\n"s, answer_text(999),
          answer_text(101), "HTTP/1.1 200 OK\r\n\r\n" + std::string(1001, 'x'),
          "HTTP/1.1 200 OK\r\nName: " + std::string(70'000, 'x'), interims,
          answer_text(200, "", "Content-Length: 1\r\n"), "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n"s,
          answer_text(200, "", "Transfer-Encoding: gzip\r\n"), chunked + "zz\r\n\r\n",
          chunked + "1\r\nxyz\r\n", chunked + "1;" + std::string(70'000, 'x'),
          chunked + "0\r\nName: " + std::string(70'000, 'x')}) {
        CAPTURE(sent.substr(0, 70));
        http_client client = server.begin("/call/a");
        http_client caller = remote.accept();
        read_request(caller);
        caller.send(sent);
        CHECK(client.read().status == 502);
        CHECK(server.attempts("invalid") == ++count);
        CHECK(server.upstream_metric("connections") == 0);
    }
}

TEST_CASE("bytes behind an answer never become the next one") {
    const scripted_upstream remote;
    calling_server server{remote.url()};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    read_request(caller);
    SUBCASE("if they come with it") {
        caller.send(answer_text(200, "own") + answer_text(200, "smuggled"));
        CHECK(client.read().body == "own");
    }
    SUBCASE("if they come later") {
        caller.send(answer_text(200, "own"));
        CHECK(client.read().body == "own");
        caller.send(answer_text(408));
    }
    CHECK(caller.closed_by_server());
}

TEST_CASE("a 408 that has crossed a request on a kept connection is not its answer") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {{"upstreams.other.retries", 0}}};
    http_client client = server.begin("/call/a");
    http_client old = remote.accept();
    read_request(old);
    old.send(answer_text(200));
    CHECK(client.read().status == 200);

    http_client later = server.begin("/call/a");
    read_request(old);
    old.send(answer_text(408));
    http_client fresh = remote.accept();
    read_request(fresh);
    fresh.send(answer_text(200, "own"));
    CHECK(later.read().body == "own");
}

TEST_CASE_FIXTURE(answered_call,
                  "an answer that ends with its connection does not stop others from being reused") {
    CHECK(answer_with("HTTP/1.0 200 OK\r\n\r\nall").body == "all");
    std::optional<http_client> caller;
    for (int count = 0; count < 3; ++count) {
        http_client client = server.begin("/call/a", "POST", "body");
        read_request(caller ? *caller : caller.emplace(remote.accept()));
        caller->send(answer_text(200));
        CHECK(client.read().status == 200);
    }
}

TEST_CASE("large answers of any size arrive whole, one after another on a connection") {
    test_server remote;
    const auto numbered = [](std::size_t size) {
        std::string text;
        while (text.size() < size) {
            text += std::to_string(text.size());
        }
        return text;
    };
    remote.get("/numbered/{size}", [&](path<"size", std::size_t> size) { return numbered(*size); });
    remote.start();
    calling_server server{remote.url()};
    http_client client = server.connect();
    for (const std::size_t size : {200'000U, 200'000U, 10U, 2000U, 3'000'000U, 900U, 70'000U, 0U, 600'000U}) {
        CHECK((client.get("/call/numbered/" + std::to_string(size)).body == numbered(size)));
    }
    CHECK(server.upstream_metric("connections") == 1);
}

TEST_CASE("an answer that comes before the body has been read is the call's result") {
    const scripted_upstream remote;
    calling_server server{remote.url()};
    server.get("/upload", [&server] {
        outgoing_request asked{"POST", "/"};
        asked.set_body(std::string(30'000'000, 'x'));
        return server.other.send(std::move(asked));
    });
    http_client client = server.begin("/upload");
    http_client caller = remote.accept();
    caller.read_bytes(100);
    caller.send(answer_text(413));
    caller.close();
    CHECK(client.read().status == 413);
}

}  // namespace
}  // namespace sluice::testing
