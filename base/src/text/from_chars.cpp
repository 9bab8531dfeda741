#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>

#include <sluice/text/detail/from_chars.hpp>

namespace sluice::detail {

namespace {

template <class Float>
Float read_in_c_locale(const char* text, char** end) noexcept {
    static const locale_t locale = ::newlocale(LC_ALL_MASK, "C", nullptr);
    errno = 0;
    if constexpr (std::same_as<Float, float>) {
        return ::strtof_l(text, end, locale);
    } else if constexpr (std::same_as<Float, double>) {
        return ::strtod_l(text, end, locale);
    } else {
        return ::strtold_l(text, end, locale);
    }
}

}  // namespace

template <std::floating_point Float>
std::from_chars_result float_from_chars(const char* first, const char* last, Float& value,
                                        std::chars_format format) noexcept try {
    // strtod needs a terminator, and would also take blanks, a plus sign and hexadecimal.
    const std::string_view all{first, last};
    const std::string_view letters =
        format == std::chars_format::fixed ? "0123456789.-infatyINFATY" : "0123456789.-eE+infatyINFATY";
    const std::string text{all.substr(0, all.starts_with('+') ? 0 : all.find_first_not_of(letters))};
    char* end = nullptr;
    const auto number = read_in_c_locale<Float>(text.c_str(), &end);
    const char* const stop = first + (end - text.c_str());
    if (stop == first) {
        return {first, std::errc::invalid_argument};
    }
    if (errno == ERANGE && (number == 0 || std::isinf(number))) {
        return {stop, std::errc::result_out_of_range};
    }
    value = number;
    return {stop, std::errc{}};
} catch (const std::bad_alloc&) {
    return {first, std::errc::not_enough_memory};
}

template std::from_chars_result float_from_chars(const char*, const char*, float&,
                                                 std::chars_format) noexcept;
template std::from_chars_result float_from_chars(const char*, const char*, double&,
                                                 std::chars_format) noexcept;
template std::from_chars_result float_from_chars(const char*, const char*, long double&,
                                                 std::chars_format) noexcept;

}  // namespace sluice::detail
