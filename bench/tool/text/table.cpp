#include "text/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/http/html.hpp>

namespace sluice::bench {
namespace {

/// A range in brackets gets an element of its own, so that it wraps as a whole.
std::string cell_html(std::string_view text) {
    const std::size_t bracket = text.find('(');
    return bracket == std::string_view::npos
               ? escape_html(text)
               : fmt::format("{}<span class='range'>{}</span>", escape_html(text.substr(0, bracket)),
                             escape_html(text.substr(bracket)));
}

}  // namespace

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
    const table_row& headings = rows.front();
    std::string html = "<table>\n<tr>";
    for (const std::string& heading : headings) {
        html += fmt::format("<th>{}</th>", escape_html(heading));
    }
    for (std::size_t index = 1; index < rows.size(); ++index) {
        html += index == chosen ? "</tr>\n<tr class='chosen' aria-current='true'>" : "</tr>\n<tr>";
        for (std::size_t column = 0; column < rows[index].size(); ++column) {
            html += fmt::format("<td data-heading='{}'>{}</td>", escape_html(headings[column]),
                                cell_html(rows[index][column]));
        }
    }
    return html + "</tr>\n</table>\n";
}

std::string rounded(double number) {
    return number >= 100 || number < 0.0001 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

}  // namespace sluice::bench
