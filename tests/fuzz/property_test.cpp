#include <random>

#include <doctest/doctest.h>

#include "targets/target.hpp"

namespace sluice::fuzz {
namespace {

/// A sample with a few pieces cut out, repeated, or replaced by a byte or by a piece of another.
std::string damaged(const std::vector<std::string>& samples, std::mt19937& random) {
    std::string text = samples[random() % samples.size()];
    for (auto changes = random() % 4 + 1; changes > 0; --changes) {
        const std::string& donor = samples[random() % samples.size()];
        const std::array<std::string, 3> pieces{"", std::string(1, static_cast<char>(random())),
                                                donor.substr(random() % donor.size(), 12)};
        const std::size_t at = random() % (text.size() + 1);
        const std::size_t removed = random() % 3;
        text.replace(at, removed, pieces[random() % pieces.size()]);
    }
    return text;
}

TEST_CASE("each parser keeps its properties on its samples, and on damaged ones") {
    for (const target& each : all_targets()) {
        CAPTURE(std::string{each.name});
        std::mt19937 random{2026};
        std::vector<std::string> inputs = each.samples;
        while (inputs.size() < 500) {
            inputs.push_back(damaged(each.samples, random));
        }
        for (const std::string& input : inputs) {
            CAPTURE(input);
            REQUIRE_NOTHROW(each.check(input));
        }
    }
}

}  // namespace
}  // namespace sluice::fuzz
