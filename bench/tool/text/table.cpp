#include "text/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/http/html.hpp>

namespace sluice::bench {

std::string to_text(const table& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const table_row& row : rows) {
        std::ranges::transform(row, widths, widths.begin(), [](const std::string& cell, std::size_t width) {
            return std::max(cell.size(), width);
        });
    }
    std::string text;
    for (const table_row& row : rows) {
        text += fmt::format("{:<{}}", row.front(), widths.front());
        for (std::size_t column = 1; column < row.size(); ++column) {
            text += fmt::format("  {:>{}}", row[column], widths[column]);
        }
        text += '\n';
    }
    return text;
}

std::string to_html(const table& rows, std::size_t chosen) {
    std::string html = "<div class='scrolls' tabindex='0'><table>\n";
    for (const table_row& row : rows) {
        html += chosen > 0 && &row == &rows[chosen] ? "<tr class='chosen' aria-current='true'>" : "<tr>";
        for (const std::string& cell : row) {
            html += fmt::format("<{0}>{1}</{0}>", &row == &rows.front() ? "th" : "td", escape_html(cell));
        }
        html += "</tr>\n";
    }
    return html + "</table></div>\n";
}

std::string rounded(double number) {
    return number >= 100 || number < 0.0001 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

}  // namespace sluice::bench
