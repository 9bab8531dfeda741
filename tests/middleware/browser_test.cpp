#include "layered_app.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("same_origin refuses changes from the pages of other sites") {
    layered_app served{same_origin({.origins = {"https://*.friend.example"}})};
    const auto post = [&](text_pairs fields) {
        return status_of(served.send({.method = "POST", .target = "/echo", .headers = std::move(fields)}));
    };
    CHECK(post({}) == 200);
    CHECK(post({{"Sec-Fetch-Site", "same-origin"}, {"Origin", "https://behind.proxy"}}) == 200);
    CHECK(post({{"Host", "own.example"}, {"Origin", "https://own.example"}}) == 200);
    CHECK(post({{"Sec-Fetch-Site", "cross-site"}, {"Origin", "https://app.friend.example"}}) == 200);
    CHECK(post({{"Sec-Fetch-Site", "cross-site"}, {"Origin", "https://other.example"}}) == 403);
    CHECK(post({{"Sec-Fetch-Site", "same-site"}}) == 403);
    CHECK(post({{"Host", "own.example"}, {"Origin", "null"}}) == 403);
    CHECK(status_of(served.ask("/hello", {{"Sec-Fetch-Site", "cross-site"}})) == 200);
    expect_mistake(same_origin, {.origins = {"friend.example/"}}, "is not an origin");
}

TEST_CASE("text that is escaped has no markup") {
    CHECK(escape_html("<a b='c' d=\"é\">&") == "&#60;a b=&#39;c&#39; d=&#34;é&#34;&#62;&#38;");
}

#ifdef SLUICE_WITH_OPENSSL
TEST_CASE("a signed cookie is accepted as it was made, in its time, and while its key is listed") {
    const std::string old_key(32, 'o');
    const std::string new_key(32, 'n');
    const cookie_signer before{{old_key}};
    const cookie_signer during{{new_key, old_key}};
    const cookie_signer after{{new_key}};
    layered_app served;
    served.get("/during", [&](const request& req) { return during.require(req, "id"); });
    served.get("/after", [&](const request& req) { return after.find(req, "id").value_or("nobody"); });
    const auto shown = [&](const std::string& target, const std::string& value) {
        return std::string{served.ask(target, {{"Cookie", "id=" + value}}).body()};
    };
    const std::string text = "Zoë; \"a.b\"";
    const cookie made = before.sign({.name = "id", .value = text});
    CHECK(made.http_only);
    CHECK(shown("/during", made.value) == text);
    CHECK(shown("/during", "junk; id=" + made.value) == text);
    CHECK(shown("/after", made.value) == "nobody");
    CHECK(shown("/after", during.sign({.name = "id", .value = text}).value) == text);

    for (std::size_t index = 0; index < made.value.size(); ++index) {
        std::string changed = made.value;
        changed[index] = changed[index] == '1' ? '2' : '1';
        CHECK(status_of(served.ask("/during", {{"Cookie", "id=" + changed}})) == 403);
    }
    const auto says = [&](const std::string& value, std::string_view cause) {
        return shown("/during", value).find(cause) != std::string::npos;
    };
    CHECK(says("junk", "is not a signed cookie"));
    CHECK(says(before.sign({.name = "other", .value = text}).value, "has been changed"));
    CHECK(says(before.sign({.name = "id", .max_age = 0s}).value, "has expired"));
    CHECK(says(before.sign({.name = "id", .expires = std::chrono::system_clock::now() - 1h}).value,
               "has expired"));
    CHECK_THROWS_AS(std::ignore = before.sign({.name = "id", .value = std::string(4000, 'x')}),
                    std::invalid_argument);
    CHECK_THROWS_WITH_AS(cookie_signer{{"short"}}, doctest::Contains{"32 bytes"}, config_error);
}
#endif

}  // namespace
}  // namespace sluice::testing
