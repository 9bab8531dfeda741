#pragma once

#include "compare/comparison.hpp"

namespace sluice::bench {

/// For a terminal. It ends with the recommendation.
[[nodiscard]] std::string to_text(const comparison& result);
/// A page that needs no other file. It begins with the recommendation.
[[nodiscard]] std::string to_html(const comparison& result, const scenario& plan);

}  // namespace sluice::bench
