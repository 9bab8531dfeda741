#include "plumbing/base64.hpp"

#include <array>
#include <cstdint>

namespace sluice::detail {

namespace {

constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Cuts values of `From` bits into values of `To` bits, and gives the bits that are left, padded with zeros.
template <unsigned From, unsigned To, class Read, class Write>
std::optional<std::uint32_t> regroup_bits(std::string_view input, Read value_of, Write write) {
    std::uint32_t bits = 0;
    unsigned count = 0;
    for (const char each : input) {
        bits = bits << From | value_of(static_cast<unsigned char>(each));
        for (count += From; count >= To; count -= To) {
            write(bits >> (count - To) & ((1U << To) - 1));
        }
    }
    return count > 0 ? std::optional{bits << (To - count) & ((1U << To) - 1)} : std::nullopt;
}

}  // namespace

std::string encode_base64(std::string_view bytes) {
    std::string text((bytes.size() + 2) / 3 * 4, '=');
    const auto write = [at = text.data()](std::uint32_t value) mutable { *at++ = base64_digits[value]; };
    if (const auto rest = regroup_bits<8, 6>(bytes, [](std::uint32_t byte) { return byte; }, write)) {
        text[bytes.size() * 8 / 6] = base64_digits[*rest];
    }
    return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
    static constexpr auto values = [] {
        std::array<std::uint8_t, 256> all{};
        for (std::size_t code = 0; code < all.size(); ++code) {
            all[code] = static_cast<std::uint8_t>(base64_digits.find(static_cast<char>(code)));
        }
        return all;
    }();
    text = text.substr(0, text.find_last_not_of('=') + 1);
    std::string bytes(text.size() * 6 / 8, '\0');
    std::uint32_t seen = 0;
    const auto value_of = [&seen](unsigned char digit) {
        seen |= values[digit];
        return values[digit];
    };
    regroup_bits<6, 8>(text, value_of, [at = bytes.data()](std::uint32_t value) mutable {
        *at++ = static_cast<char>(value);
    });
    return seen < base64_digits.size() ? std::optional{std::move(bytes)} : std::nullopt;
}

}  // namespace sluice::detail
