#include <cmath>
#include <stdexcept>

#include <doctest/doctest.h>

#include <sluice/metrics/detail/local_histogram.hpp>
#include <sluice/metrics/metrics.hpp>

#include "support/threads.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("metrics are written by family, in the order of their names and labels") {
    metrics all;
    all.counter("orders_total", "Orders.", {{"shop", "b"}, {"kind", "sale"}}).add(2);
    all.gauge("fill", "How full.").set(0.25);
    all.counter("orders_total", "Orders.", {{"kind", "refund"}, {"shop", "a"}}).add();
    CHECK(all.to_text() == R"(# HELP fill How full.
# TYPE fill gauge
fill 0.25
# HELP orders_total Orders.
# TYPE orders_total counter
orders_total{kind="refund",shop="a"} 1
orders_total{kind="sale",shop="b"} 2
)");
}

TEST_CASE("a histogram's buckets are cumulative, and include their bounds") {
    metrics all;
    histogram& sizes = all.histogram("size", "Sizes.", {{"of", "x"}}, {1, 2.5});
    for (const double value : {0.5, 1.0, 2.0, 7.0}) {
        sizes.observe(value);
    }
    CHECK(all.to_text() == R"(# HELP size Sizes.
# TYPE size histogram
size_bucket{of="x",le="1"} 2
size_bucket{of="x",le="2.5"} 3
size_bucket{of="x",le="+Inf"} 4
size_sum{of="x"} 10.5
size_count{of="x"} 4
)");
}

TEST_CASE("the parts of a histogram are summed") {
    metrics all;
    sluice::detail::local_histogram(all, "lag", "Lag.", {}).observe(1);
    sluice::detail::local_histogram(all, "lag", "Lag.", {}).observe(400);
    CHECK(all.to_text().ends_with(
        "lag_bucket{le=\"300\"} 1\nlag_bucket{le=\"+Inf\"} 2\nlag_sum 401\nlag_count 2\n"));
}

TEST_CASE("a watched level is read each time, and may be any number") {
    metrics all;
    double level = 0;
    all.watch("level", "Level.", {}, [&] { return level; });
    for (const auto& [value, text] :
         {std::pair{-1.5, "-1.5"}, {HUGE_VAL, "+Inf"}, {-HUGE_VAL, "-Inf"}, {std::nan(""), "NaN"}}) {
        level = value;
        CHECK(all.to_text().ends_with(std::string{"gauge\nlevel "} + text + "\n"));
    }
}

TEST_CASE("label values and help are escaped") {
    metrics all;
    all.gauge("odd", "a\\b\n\"c\"", {{"text", "a\\b\n\"c\""}}).add(1);
    CHECK(all.to_text() == R"(# HELP odd a\\b\n"c"
# TYPE odd gauge
odd{text="a\\b\n\"c\""} 1
)");
}

TEST_CASE("names that Prometheus forbids are refused, and leave nothing behind") {
    metrics all;
    for (const std::string name : {"", "1st", "a-b", "a b", "a\n", "é"}) {
        CAPTURE(name);
        CHECK_THROWS_AS((void)all.counter(name, ""), std::invalid_argument);
        CHECK_THROWS_AS((void)all.counter("fine", "", {{name, "x"}}), std::invalid_argument);
    }
    for (const char* reserved : {"le", "__name__"}) {
        CHECK_THROWS_AS((void)all.gauge("fine", "", {{reserved, "x"}}), std::invalid_argument);
    }
    CHECK_THROWS_AS((void)all.gauge("fine", "", {{"a", "x"}, {"a", "y"}}), std::invalid_argument);
    CHECK(all.to_text().empty());
}

TEST_CASE("a histogram's bounds must be finite and ascending") {
    for (const auto& bounds : {std::vector{2.0, 1.0}, {1.0, 1.0}, {1.0, HUGE_VAL}, {std::nan("")}}) {
        CHECK_THROWS_AS(histogram{bounds}, std::invalid_argument);
    }
}

TEST_CASE("a name and labels give one object, of one type") {
    metrics all;
    const counter& first = all.counter("hits", "", {{"a", "1"}, {"b", "2"}});
    CHECK(&all.counter("hits", "", {{"b", "2"}, {"a", "1"}}) == &first);
    CHECK(&all.counter("hits", "", {{"a", "2"}, {"b", "2"}}) != &first);
    CHECK_THROWS_WITH_AS((void)all.gauge("hits", ""), doctest::Contains{"hits"}, std::invalid_argument);
}

TEST_CASE("threads can add, count and read metrics at once") {
    metrics all;
    from_threads(4, [&] {
        for (int round = 0; round < 25; ++round) {
            all.counter("hits", "").add();
            sluice::detail::local_histogram(all, "times", "", {}).observe(1);
            CHECK_FALSE(all.to_text().empty());
        }
    });
    CHECK(all.counter("hits", "").value() == 100);
    CHECK(all.to_text().ends_with("times_sum 100\ntimes_count 100\n"));
}

}  // namespace
}  // namespace sluice::testing
