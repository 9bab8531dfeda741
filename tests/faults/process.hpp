#pragma once

#include <filesystem>
#include <iterator>

namespace sluice::testing {

/// How many descriptors ("fd") or threads ("task") the process has.
inline std::ptrdiff_t count_own(const std::string& kind) {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/" + kind}, {});
}

}  // namespace sluice::testing
