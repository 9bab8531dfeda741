#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::bench {

using table_row = std::vector<std::string>;
/// The first row has the headings, and the first column the names.
using table = std::vector<table_row>;

[[nodiscard]] std::string to_text(const table& rows);
/// Marks the row `chosen`, unless that is zero. Each cell has its `data-heading`, for a narrow screen.
[[nodiscard]] std::string to_html(const table& rows, std::size_t chosen = 0);

/// To three significant digits, or to a whole number.
[[nodiscard]] std::string rounded(double number);
[[nodiscard]] inline std::string in_ms(double milliseconds) {
    return rounded(milliseconds) + " ms";
}

}  // namespace sluice::bench
