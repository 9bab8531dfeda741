#include "load/scenario.hpp"

#include <algorithm>

#include "load/arrivals.hpp"
#include "load/latencies.hpp"
#include "server_support/test_server.hpp"

namespace sluice::bench {
namespace {

using namespace std::literals;

scenario from_toml(std::string_view text) {
    return scenario::read(settings::from_toml(text), false);
}

TEST_CASE("quantiles keep three significant digits, from nanoseconds to hours") {
    std::mt19937_64 random{1};
    std::vector<std::int64_t> values;
    std::array<latencies, 2> halves;
    for (std::size_t count = 0; count < 1000; ++count) {
        values.push_back(static_cast<std::int64_t>(1 + (random() >> (20 + random() % 44))));
        halves.at(count % 2).add(std::chrono::nanoseconds{values.back()});
    }
    halves[0].add(halves[1]);
    std::ranges::sort(values);
    for (std::size_t rank = 1; rank <= values.size(); rank += 9) {
        const double found = halves[0].quantile_ms(static_cast<double>(rank) / 1000) * 1e6;
        CHECK(std::abs(found / static_cast<double>(values[rank - 1]) - 1) < 0.0005);
    }
}

TEST_CASE("arrivals keep their rate, and a seed repeats them") {
    const auto gaps = [](bool poisson, std::uint64_t seed) {
        arrivals times{1000, poisson, seed};
        std::vector<std::chrono::nanoseconds> all;
        while (times.next() < 10s) {
            const auto last = times.next();
            times.advance();
            all.push_back(times.next() - last);
        }
        return all;
    };
    CHECK(gaps(false, 1).size() == 10'000);
    CHECK(std::ranges::max(gaps(false, 1)) <= 1ms + 1ns);
    CHECK(gaps(true, 1) == gaps(true, 1));
    CHECK(gaps(true, 1) != gaps(true, 2));
    const auto longer_than_the_mean =
        std::ranges::count_if(gaps(true, 1), [](auto gap) { return gap > 1ms; });
    CHECK(static_cast<double>(longer_than_the_mean) == doctest::Approx(10'000 / std::exp(1)).epsilon(0.05));
}

TEST_CASE("URLs are read as people type them") {
    const auto parts = [](std::string_view text) {
        const std::optional<url> read = parse_typed_url(text);
        return read ? read->origin + " " + read->authority + " " + read->host + " " + read->target()
                    : "refused";
    };
    CHECK(parts("localhost:8080") == "http://localhost:8080 localhost:8080 localhost /");
    CHECK(parts(" HTTPS://a.test?q=é b#top") == "https://a.test:443 a.test a.test /?q=%C3%A9%20b");
    CHECK(parts("http://[::1]:81/x%20y") == "http://[::1]:81 [::1]:81 ::1 /x%20y");
    CHECK(parts("a.test/go?to=http://b.test") == "http://a.test:80 a.test a.test /go?to=http://b.test");
    for (const char* bad :
         {"", "ftp://a.test", "http://", "a.test:99999", "a.test:x", "http://me:secret@a.test", "[::1"}) {
        CHECK(parts(bad) == "refused");
    }
}

TEST_CASE("routes take their defaults from the top level, and are framed by the generator") {
    const scenario plan = from_toml(R"(
        url = "a.test"
        target = "250 ms"
        headers = ["Accept: a, b", "X-Who: all"]
        [routes.save]
        path = "items"
        rate = 0.5
        body = "{}"
        headers = ["x-who:me", "x-who: you", "Content-Length: 99"]
    )");
    CHECK(plan.routes.at(0).target == 250ms);
    CHECK(plan.routes.at(0).method + plan.routes.at(0).path == "POST/items");
    CHECK(plan.routes.at(0).headers == std::vector<std::string>{"Accept: a, b", "x-who: me", "x-who: you"});
}

TEST_CASE("each mistake in a scenario names its key") {
    for (const auto& [line, complaint] :
         {std::pair{"rate = 0", ":2: routes.a.rate: expected a number from"},
          {"rate = nan", "routes.a.rate"},
          {"path = '/'", "routes.a.rate: is missing"},
          {"rat = 5", "did you mean routes.a.rate"},
          {"target = 250", "routes.a.target: expected a positive time with its unit"},
          {"max_p99 = '-1s'", "routes.a.max_p99"},
          {"method = 'GET /'", "routes.a.method"},
          {R"(headers = ["A: b\r\nC: d"])", "routes.a.headers"},
          {"body_file = '/no/such/file'", "cannot read /no/such/file"}}) {
        const std::string text = "[routes.a]\n"s + line;
        CHECK_THROWS_WITH_AS(from_toml(text), doctest::Contains(complaint), config_error);
    }
}

}  // namespace
}  // namespace sluice::bench
