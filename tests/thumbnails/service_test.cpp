#include "service.hpp"

#include <doctest/doctest.h>

#include <sluice/server/boost_json.hpp>

#include "exif.hpp"

namespace thumbnails {
namespace {

using sluice::status;

/// A grey picture in the simplest format that the example reads. Without pixels, it only claims that size.
std::string grey_picture(std::size_t width, std::size_t height, bool with_pixels = true) {
    return "P5 " + std::to_string(width) + " " + std::to_string(height) + " 255\n" +
           std::string(with_pixels ? width * height : 0, 'x');
}

std::pair<int, int> size_of_png(std::string_view png) {
    const auto number_at = [png](std::size_t at) {
        return static_cast<unsigned char>(png.at(at)) * 256 + static_cast<unsigned char>(png.at(at + 1));
    };
    return {number_at(18), number_at(22)};
}

struct service {
    service() { add_routes(app); }

    sluice::app app{sluice::settings::from_file(EXAMPLE_FOLDER "/sluice.toml")};
};

struct visit : service {
    sluice::response log_in(const std::string& user, const std::string& password) {
        sluice::response answer = client.post("/login", "user=" + user + "&password=" + password,
                                              {{"Content-Type", "application/x-www-form-urlencoded"}});
        const std::string_view set = answer.header("Set-Cookie").value_or("");
        cookie = set.substr(0, set.find(';'));
        return answer;
    }
    sluice::response shrink(const std::string& query, std::string picture) {
        return client.send({"POST", "/api/thumbnails" + query, {{"Cookie", cookie}}, std::move(picture)});
    }

    sluice::test_client client{app};
    std::string cookie;
};

TEST_CASE_FIXTURE(visit, "only the right password opens a session, and only a genuine session the API") {
    CHECK(log_in("demo", "wrong").code() == status::forbidden);
    CHECK(log_in("nobody", "demo").code() == status::forbidden);
    CHECK(shrink("", grey_picture(4, 4)).code() == status::forbidden);
    CHECK(log_in("demo", "demo").code() == status::no_content);
    CHECK(client.get("/api/me", {{"Cookie", cookie}}).body() == R"({"name":"demo"})");
    cookie.replace(cookie.find("ZGVtbw"), 6, "cm9vdA");  // From "demo" to "root".
    CHECK(client.get("/api/me", {{"Cookie", cookie}}).code() == status::forbidden);
}

TEST_CASE_FIXTURE(visit, "a picture is shrunk in proportion, and the progress counts it") {
    log_in("demo", "demo");
    CHECK(size_of_png(shrink("", grey_picture(960, 480)).body()) == std::pair{240, 120});
    CHECK(size_of_png(shrink("?size=10", grey_picture(1, 500)).body()) == std::pair{1, 10});
    CHECK(size_of_png(shrink("", grey_picture(30, 20)).body()) == std::pair{30, 20});
    CHECK(shrink("?size=big", grey_picture(4, 4)).code() == status::bad_request);
    CHECK(shrink("", "no picture").code() == status::unsupported_media_type);
    CHECK(shrink("", grey_picture(11'000, 11'000, false)).code() == status::content_too_large);
    CHECK(
        client.send({.target = "/api/progress", .headers = {{"Cookie", cookie}}, .most_pieces = 1}).body() ==
        "id: 12\ndata: {\"begun\":6,\"done\":3,\"failed\":3}\n\n");
}

TEST_CASE_FIXTURE(visit, "the OpenAPI document lists what the routes take and answer") {
    const auto paths = sluice::from_json<boost::json::value>(client.get("/openapi.json").body()).at("paths");
    const auto check_listed = [&](std::string_view path, std::string_view method,
                                  const sluice::response& answer) {
        const std::string code = std::to_string(static_cast<int>(answer.code()));
        INFO(path, " ", code);
        const boost::json::value& listed = paths.at(path).at(method).at("responses").at(code);
        const std::string_view type = answer.header("Content-Type").value_or("");
        CHECK((type.empty() || listed.at("content").as_object().contains(type.substr(0, type.find(';')))));
    };
    check_listed("/api/me", "get", client.get("/api/me"));
    check_listed("/login", "post", client.post("/login", "{}", {{"Content-Type", "application/json"}}));
    check_listed("/login", "post", log_in("demo", "wrong"));
    check_listed("/login", "post", log_in("demo", "demo"));
    for (const char* const path : {"/ping", "/api/me", "/api/progress"}) {
        check_listed(path, "get",
                     client.send({.target = path, .headers = {{"Cookie", cookie}}, .most_pieces = 1}));
    }
    for (const std::string& picture :
         {grey_picture(4, 4), grey_picture(11'000, 11'000, false), std::string{"none"}}) {
        check_listed("/api/thumbnails", "post", shrink("", picture));
    }

    const boost::json::value& shrinking = paths.at("/api/thumbnails").at("post");
    CHECK(sluice::to_json(shrinking.at("security")) == R"([{"session":[]}])");
    CHECK(shrinking.at_pointer("/parameters/0/schema/minimum") == 1);
    CHECK(shrinking.at_pointer("/parameters/0/schema/maximum") == 2048);
    CHECK(shrink("?size=0", grey_picture(4, 4)).code() == status::bad_request);
    CHECK(shrink("?size=2049", grey_picture(4, 4)).code() == status::bad_request);
}

TEST_CASE("Exif data that is cut short anywhere asks for no turn") {
    using namespace std::string_view_literals;
    constexpr std::string_view file =
        "\xFF\xD8\xFF\xE0\0\4ab\xFF\xE1\0\x1C"
        "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6"sv;
    CHECK(orientation_of(file).transposes);
    for (std::size_t size = 0; size < file.size(); ++size) {
        CHECK_FALSE(orientation_of(file.substr(0, size)).transposes);
    }
}

}  // namespace
}  // namespace thumbnails
