#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// Values as bytes, for another process or for storage. A number is 4 bytes, lowest first, and a wide value is
// two of those. A text is its length and its bytes.

namespace sluice::detail {

struct undecodable : std::runtime_error {
    undecodable() : std::runtime_error{"the job cannot be decoded"} {}
};

inline constexpr std::size_t packed_number_bytes = 4;

struct packer {
    packer& number(std::size_t value) {
        std::array<char, packed_number_bytes> digits{};
        for (std::size_t index = 0; index < digits.size(); ++index) {
            digits[index] = static_cast<char>(value >> (8 * index));
        }
        bytes.append(digits.data(), digits.size());
        return *this;
    }
    packer& flag(bool value) { return number(value ? 1 : 0); }
    /// For any plain value of 8 bytes, such as a `double` or a time.
    template <class T>
    packer& wide(T value) {
        const auto bits = std::bit_cast<std::uint64_t>(value);
        return number(bits & UINT32_MAX).number(bits >> 32U);
    }
    packer& text(std::string_view value) {
        number(value.size()).bytes += value;
        return *this;
    }

    std::string bytes;
};

/// Its members throw `undecodable`.
struct unpacker {
    std::string_view take(std::size_t size) {
        if (size > rest.size()) {
            throw undecodable{};
        }
        return std::exchange(rest, rest.substr(size)).substr(0, size);
    }

    std::size_t number() {
        std::size_t value = 0;
        for (std::size_t index = 0; const char byte : take(packed_number_bytes)) {
            value |= std::size_t{static_cast<unsigned char>(byte)} << (8 * index++);
        }
        return value;
    }
    /// A number of items that follow, for which memory can be taken ahead.
    std::size_t count() {
        const std::size_t items = number();
        return items <= rest.size() / packed_number_bytes ? items : throw undecodable{};
    }
    bool flag() { return number() != 0; }
    template <class T = std::uint64_t>
    T wide() {
        const std::uint64_t low = number();
        return std::bit_cast<T>(low | (std::uint64_t{number()} << 32U));
    }
    std::string_view text() { return take(number()); }
    std::string string() { return std::string{text()}; }

    std::string_view last_text() {
        const std::string_view value = text();
        return rest.empty() ? value : throw undecodable{};
    }

    std::string_view rest;
};

}  // namespace sluice::detail
