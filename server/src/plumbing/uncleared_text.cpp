// This file alone is compiled as C++23.

#include "plumbing/uncleared_text.hpp"

namespace sluice::detail {

void resize_uncleared(std::string& text, std::size_t size) {
    text.resize_and_overwrite(size, [size](char*, std::size_t) { return size; });
}

}  // namespace sluice::detail
