#include <limits>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <sluice/text/detail/from_chars.hpp>

namespace sluice::detail {
namespace {

struct float_reading {
    std::string_view text;
    std::ptrdiff_t length = 0;
    double value = 7;  // What it held before.
    std::errc error{};
    std::chars_format format = std::chars_format::general;
};

TEST_CASE("floating point is read alike with and without the standard library's help") {
    constexpr auto invalid = std::errc::invalid_argument;
    constexpr auto out_of_range = std::errc::result_out_of_range;
    for (const float_reading& expected : std::initializer_list<float_reading>{
             {"0.1", 3, 0.1},
             {"-1.5e+3,2", 7, -1500},
             {".5", 2, 0.5},
             {"5.ms", 2, 5},
             {"1e", 1, 1},
             {"1-2", 1, 1},
             {"0x10", 1, 0},
             {"9007199254740993.0000001", 24, 9007199254740994.0},
             {"5e-324", 6, std::numeric_limits<double>::denorm_min()},
             {"-Infinity", 9, -std::numeric_limits<double>::infinity()},
             {std::string_view{"123"}.substr(0, 2), 2, 12},
             {.text = "1.5e3", .length = 3, .value = 1.5, .format = std::chars_format::fixed},
             {.text = "1e309", .length = 5, .error = out_of_range},
             {.text = "1e-400", .length = 6, .error = out_of_range},
             {.text = "", .error = invalid},
             {.text = "-", .error = invalid},
             {.text = "+1", .error = invalid},
             {.text = " 1", .error = invalid},
             {.text = "e1", .error = invalid}}) {
        for (const auto read : {&float_from_chars<double>, &number_from_chars<double, std::chars_format>}) {
            const char* const first = expected.text.data();
            CAPTURE(std::string{expected.text});
            double value = float_reading{}.value;
            const auto [stop, error] = read(first, first + expected.text.size(), value, expected.format);
            CHECK(stop - first == expected.length);
            CHECK(error == expected.error);
            CHECK(value == expected.value);
        }
    }
}

}  // namespace
}  // namespace sluice::detail
