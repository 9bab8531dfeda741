#include <algorithm>
#include <random>

#include "routes.hpp"

namespace reference {
namespace {

using namespace sluice::literals;

/// Digits compress to about half their size, and are slow to compress.
std::string make_digits() {
    std::minstd_rand random;
    std::string digits(1_MiB, '0');
    std::ranges::generate(digits, [&random] { return static_cast<char>('0' + random() % 10); });
    return digits;
}

std::string first_digits(sluice::path<"n", std::uint32_t> count) {
    static const std::string digits = make_digits();
    return digits.substr(0, *count);
}

}  // namespace

void add_compressed_routes(sluice::app& app) {
    try {
        app.group("/compressed", sluice::compression()).get("/{n}", [](const sluice::request& req) {
            return std::string(req.param<std::uint32_t>("n"), 'x');
        });
        app.group("/heavy/compressed", {.executor = "default"}, sluice::compression())
            .get("/{n}", first_digits);
        app.group("/cached/compressed", {.executor = "default"}, sluice::compression())
            .get("/{n}", sluice::cached({.fresh = std::chrono::hours{1}}, first_digits));
        app.group("/compressed/digits", sluice::compression()).get("/{n}", first_digits);
    } catch (const sluice::config_error& not_built) {
        app.log().warn(not_built.what());
    }
}

}  // namespace reference
