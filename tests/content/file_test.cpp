#include <filesystem>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <sluice/server/http/file.hpp>
#include <sluice/server/test_client.hpp>

#include "server_support/test_server.hpp"
#include "support/lowered_limit.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

const std::string modified_date = "Sun, 09 Mar 2025 00:01:30 GMT";
const std::string earlier_date = "Sun, 09 Mar 2025 00:01:29 GMT";

/// Text in which no stretch repeats.
std::string numbered_lines(std::size_t size) {
    std::string text;
    for (std::size_t number = 0; text.size() < size; ++number) {
        text += std::to_string(number) + '\n';
    }
    text.resize(size);
    return text;
}

/// Serves the folder `root`, which has "ten.txt" and lies beside "secret.txt", at /static and at /heavy.
struct file_server : test_server {
    file_server() {
        write("ten.txt", "0123456789");
        write("../secret.txt", "secret");
        get("/static/{path...}", static_files(root));
        get("/heavy/{path...}", {.executor = "default"}, static_files(root));
    }

    /// Handlers may use the members.
    ~file_server() {
        stop();
        wait();
    }

    void write(const fs::path& name, std::string_view content, long nanoseconds = 500) const {
        const fs::path path = (root / name).lexically_normal();
        fs::create_directories(path.parent_path());
        std::ofstream{path} << content;
        const timespec modified{.tv_sec = 1'741'478'490, .tv_nsec = nanoseconds};
        REQUIRE(::utimensat(AT_FDCWD, path.c_str(), std::array{modified, modified}.data(), 0) == 0);
    }

    void link(const fs::path& name, const fs::path& target) const { fs::create_symlink(target, root / name); }

    http_response ten(const std::string& fields) { return connect().get("/static/ten.txt", fields + "\r\n"); }

    void expect_not_found(std::initializer_list<std::string> paths) {
        for (const std::string& path : paths) {
            CAPTURE(path);
            CHECK(fetch("/static/" + path).status == 404);
        }
    }

    temporary_folder folder;
    fs::path root = folder / "public";
};

TEST_CASE("a file comes with its validators, and a media type from its name") {
    file_server server;
    const http_response answer = server.fetch("/static/ten.txt?v=2");
    CHECK(answer.body == "0123456789");
    CHECK(answer.header("Last-Modified") == modified_date);
    CHECK(answer.header("Accept-Ranges") == "bytes");
    for (const auto& [name, type] : text_pairs{{"a.min.js", "text/javascript; charset=utf-8"},
                                               {"año+1.JPG", "image/jpeg"},
                                               {"a.html/b", "application/octet-stream"},
                                               {"html", "application/octet-stream"}}) {
        server.write(name, "");
        CHECK(server.fetch("/static/" + name).header("Content-Type") == type);
    }
}

TEST_CASE("a range is clamped to the file, and one that cannot be used is ignored") {
    file_server server;
    for (const auto& [range, expected] : text_pairs{
             {"bytes=2-4", "206 bytes 2-4/10 234"},
             {"bytes=0-999", "206 bytes 0-9/10 0123456789"},
             {"Bytes=9-99999999999999999999999", "206 bytes 9-9/10 9"},
             {"bytes=7-", "206 bytes 7-9/10 789"},
             {"bytes=-2", "206 bytes 8-9/10 89"},
             {"bytes=-11", "206 bytes 0-9/10 0123456789"},
         }) {
        const http_response answer = server.ten("Range: " + range);
        CHECK(fmt::format("{} {} {}", answer.status, answer.header("Content-Range"), answer.body) ==
              expected);
    }
    for (const std::string range : {"10-", "10-20", "-0", "99999999999999999999999-"}) {
        const http_response answer = server.ten("Range: bytes=" + range);
        CHECK(answer.status == 416);
        CHECK(answer.header("Content-Range") == "bytes */10");
    }
    for (const std::string range :
         {"bytes=4-2", "bytes=0-1,3-4", "bytes=-", "bytes=3", "bytes=1--2", "lines=1-2"}) {
        CAPTURE(range);
        CHECK(server.ten("Range: " + range).status == 200);
    }
    server.write("ten.txt", "");
    CHECK(server.ten("Range: bytes=0-").status == 200);
}

TEST_CASE("conditions are weighed in the order that HTTP gives them") {
    file_server server;
    const std::string etag = server.fetch("/static/ten.txt").header("ETag");
    for (const auto& [fields, code] : std::vector<std::pair<std::string, int>>{
             {"If-None-Match: \"a\", W/" + etag, 304},
             {"If-None-Match: \"a\"\r\nIf-None-Match: " + etag, 304},
             {"If-None-Match: *\r\nRange: bytes=99-", 304},
             {"If-None-Match: \"a\"\r\nIf-Modified-Since: " + modified_date, 200},
             {"If-Modified-Since: " + modified_date, 304},
             {"If-Modified-Since: " + modified_date + "; length=10", 304},
             {"If-Modified-Since: Sunday, 09-Mar-25 00:01:30 GMT", 304},
             {"If-Modified-Since: Sun Mar  9 00:01:30 2025", 304},
             {"If-Modified-Since: " + earlier_date, 200},
             {"If-Modified-Since: Mon, 10 Mar 2025", 200},
             {"If-Match: " + etag + "\r\nIf-Unmodified-Since: " + earlier_date, 200},
             {"If-Match: W/" + etag, 412},
             {"If-Match: \"a\"\r\nIf-None-Match: " + etag, 412},
             {"If-Unmodified-Since: " + modified_date, 200},
             {"If-Unmodified-Since: " + earlier_date, 412},
             {"If-Unmodified-Since: yesterday", 200},
             {"Range: bytes=0-1\r\nIf-Range: " + etag, 206},
             {"Range: bytes=0-1\r\nIf-Range: " + modified_date, 206},
             {"Range: bytes=0-1\r\nIf-Range: W/" + etag, 200},
             {"Range: bytes=0-1\r\nIf-Range: " + earlier_date, 200},
         }) {
        const std::string asked = fields;
        CAPTURE(asked);
        const http_response answer = server.ten(asked);
        CHECK(answer.status == code);
        CHECK(answer.header("ETag") == etag);
    }
    server.write("ten.txt", "9876543210", 500'000'000);
    CHECK(server.ten("If-None-Match: " + etag).body == "9876543210");
}

TEST_CASE("a folder gives its index.html, once its path ends in a slash") {
    file_server server;
    server.get("/{path...}", static_files(server.root));
    server.write("index.html", "top");
    server.write("my docs/index.html", "docs");
    server.write("odd/index.html/a", "");
    server.write("\\other.example/index.html", "");
    CHECK(server.fetch("/").body == "top");
    CHECK(server.fetch("/static/").body == "top");
    CHECK(server.fetch("/static/my%20docs/").header("Content-Type") == "text/html; charset=utf-8");
    const http_response moved = server.fetch("/static/my%20docs?a=%26");
    CHECK(moved.status == 301);
    CHECK(moved.header("Location") == "/static/my%20docs/?a=%26");
    server.expect_not_found({"odd/", "odd/index.html/", "ten.txt/"});

    CHECK(server.fetch("//odd").status == 404);
    CHECK(server.fetch("/\\other.example").header("Location") == "/%5Cother.example/");
    CHECK(server.fetch("http://other.example/odd").header("Location") == "/odd/");
}

TEST_CASE("no path leads out of the root, to a dotfile, or to a file under a second name") {
    file_server server;
    server.write(".env", "");
    server.write("a/.git/config", "");
    server.write("a/b", "");
    server.expect_not_found(
        {"../secret.txt", "a/../../secret.txt", "%2e%2E/secret.txt", "a%2F..%2F..%2Fsecret.txt",
         "..\\secret.txt", server.root.parent_path() / "secret.txt", "ten.txt%00.png", ".env", "%2Eenv",
         "a/.git/config", "./ten.txt", "a//b", "a%2Fb", "absent", std::string(5000, 'n')});
}

TEST_CASE("a symbolic link is followed only while it stays below the root") {
    file_server server;
    server.write(".versions/2/a.txt", "inside");
    server.link("current", ".versions//./2/");
    server.link(".versions/2/up.txt", "../../ten.txt");
    server.link("chain.txt", "current/a.txt");
    CHECK(server.fetch("/static/chain.txt").body == "inside");
    CHECK(server.fetch("/static/current/up.txt").body == "0123456789");
    CHECK(server.fetch("/static/current").status == 301);

    server.link("out", "../secret.txt");
    server.link("parent", "current/../../..");
    server.link("absolute", server.root.parent_path() / "secret.txt");
    server.link("rooted", "/ten.txt");
    server.link("loop", "loop");
    server.expect_not_found({"out", "parent", "parent/secret.txt", "absolute", "rooted", "loop"});
}

TEST_CASE("a folder that keeps changing places with a link never leads out of the root") {
    file_server server;
    server.write("a/secret.txt", "inside");
    server.link("b", "..");
    const std::jthread swapper{[a = server.root / "a", b = server.root / "b"](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE);
        }
    }};
    http_client client = server.connect();
    for (int count = 0; count < 500; ++count) {
        const http_response answer = client.get("/static/a/secret.txt");
        REQUIRE((answer.status == 404 || answer.body == "inside"));
    }
}

TEST_CASE("a FIFO or a device is not served, and does not block") {
    file_server server;
    server.get("/fifo", [&] { return file(server.root / "fifo"); });
    server.get("/device", [] { return file("/dev/zero"); });
    REQUIRE(::mkfifo((server.root / "fifo").c_str(), 0600) == 0);
    server.expect_not_found({"fifo", "fifo/a"});
    CHECK(server.fetch("/fifo").status == 404);
    CHECK(server.fetch("/device").status == 404);
}

TEST_CASE("a file that cannot be opened for want of descriptors gives 503" *
          doctest::skip{sanitizer_needs_descriptors}) {
    file_server server;
    http_client client = server.connect();
    REQUIRE(client.get("/static/absent.txt").status == 404);  // A file that was served may stay open.
    const descriptor_shortage shortage;
    expect_busy(client.get("/static/ten.txt"), "open files");
}

TEST_CASE("a mistake in setting up static_files is named") {
    file_server server;
    server.get("/fixed", static_files(server.root));
    server.get("/typo/{path...}", static_files(server.root / "absent"));
    CHECK(server.fetch("/fixed").status == 500);
    CHECK(server.logged.count("ends in {name...}") == 1);
    CHECK(server.fetch("/typo/a").mentions("does not exist"));
}

TEST_CASE("a handler returns a file from anywhere, and only GET asks for a range of it") {
    file_server server;
    server.link(".link.txt", "../secret.txt");
    server.route("GET, POST", "/file/{name}",
                 [&](const request& req) { return file(server.root / req.param("name")); });
    http_client client = server.connect();
    CHECK(client.get("/file/.link.txt", "Range: bytes=1-2\r\n").body == "ec");
    CHECK(client.post("/file/.link.txt", "a", "Range: bytes=1-2\r\nIf-None-Match: *\r\n").body == "secret");
    for (const std::string name : {"absent", ".", "ten.txt%00"}) {
        CHECK(client.get("/file/" + name).status == 404);
    }
}

TEST_CASE("large files, their ranges and their heads keep their places in a pipeline") {
    file_server server;
    const std::string content = numbered_lines(6_MiB);
    server.write("large", content);
    for (const std::string target : {"/static/large", "/heavy/large"}) {
        CAPTURE(target);
        http_client client = server.connect();
        client.send(request_text("GET", target) +
                    request_text("GET", target, "Range: bytes=70001-1070000\r\n") +
                    request_text("HEAD", target) + request_text("GET", "/hello") +
                    request_text("GET", target, "Connection: close\r\n"));
        CHECK((client.read().body == content));
        CHECK((client.read().body == content.substr(70'001, 1'000'000)));
        CHECK(client.read_head().header("Content-Length") == std::to_string(content.size()));
        CHECK(client.read().body == "hello");
        CHECK((client.read().body == content));
        CHECK(client.closed_by_server());
    }
}

TEST_CASE("a range can lie beyond 4 GiB") {
    file_server server;
    fs::resize_file(server.root / "ten.txt", 5_GiB);
    std::ofstream{server.root / "ten.txt", std::ios::app} << "end";
    CHECK((server.ten("Range: bytes=-100003").body == std::string(100'000, '\0') + "end"));
}

TEST_CASE("without a socket a large file is read in pieces, and cut off if it shrinks") {
    file_server server;
    const std::string content = numbered_lines(300'000);
    server.write("large", content);
    server.get("/shrinking", [&](const request& req) {
        response answer = file(server.root / "large").to_response(req);
        fs::resize_file(server.root / "large", 100'000);
        return answer;
    });
    test_client client{server};
    CHECK((client.get("/static/large").body() == content));
    CHECK((client.get("/heavy/large", {{"Range", "bytes=7-200006"}}).body() == content.substr(7, 200'000)));
    CHECK_THROWS_AS(client.get("/shrinking"), std::runtime_error);
    CHECK(server.logged.count("became shorter") == 1);
}

TEST_CASE("a download that cannot be finished ends its own connection, and no other") {
    file_server server;
    fs::resize_file(server.root / "ten.txt", 1_GiB);
    http_client client = server.connect();
    client.send(request_text("GET", "/static/ten.txt") + request_text("GET", "/hello"));
    CHECK(client.read_head().header("Content-Length") == std::to_string(1_GiB));

    SUBCASE("the file shrinks") {
        fs::resize_file(server.root / "ten.txt", 100);
        const std::string rest = client.read_to_end();
        CHECK(rest.size() < 1_GiB);
        CHECK(rest.find("hello") == std::string::npos);
    }
    SUBCASE("the client goes away") {
        client.reset();
    }
    server.settle();
    CHECK(server.fetch("/hello").body == "hello");
}

}  // namespace
}  // namespace sluice::testing
