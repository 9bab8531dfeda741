#pragma once

#include <string>

#include <fmt/format.h>

#include <sluice/io/detail/entropy.hpp>

namespace sluice::detail {

/// 128 bits that cannot be guessed, in lower-case hexadecimal.
[[nodiscard]] inline std::string unguessable_id() {
    return fmt::format("{:016x}{:016x}", random_bits(), random_bits());
}

}  // namespace sluice::detail
