#pragma once

#include <cerrno>
#include <cstdint>
#include <system_error>

#include <unistd.h>

namespace sluice::detail {

/// 64 bits that cannot be guessed. libc++'s `std::random_device` needs a free descriptor, and this does not.
[[nodiscard]] inline std::uint64_t random_bits() {
    std::uint64_t bits = 0;
    if (::getentropy(&bits, sizeof bits) != 0) {
        throw std::system_error{errno, std::generic_category(), "getentropy"};
    }
    return bits;
}

}  // namespace sluice::detail
