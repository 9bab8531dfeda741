#pragma once

#include "compare/comparison.hpp"
#include "text/table.hpp"

namespace sluice::bench {

/// Sets the advice and the warnings of a comparison that has at least one whole repeat.
void give_verdict(comparison& result);

/// The heavy requests that were sent in a second at that step of the sweep. All candidates get the same.
[[nodiscard]] double sent_load(const comparison& result, std::size_t step);

/// A row for each candidate.
[[nodiscard]] table score_table(const comparison& result);
inline constexpr std::string_view score_legend =
    "Rates are heavy requests in a second. Capacity is the most that were finished, however late. Safe load "
    "is the highest rate that was sent up to which 99% succeeded within their target. Peak goodput is the "
    "most that "
    "did so under any load. A figure is the median of the repeats, with their range in brackets.";

}  // namespace sluice::bench
