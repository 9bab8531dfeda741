#pragma once

#include <string>
#include <vector>

namespace sluice::bench {

struct chart_line {
    struct point {
        double x;
        double y;
    };

    std::string name;
    std::vector<point> points{};
    /// An index into the palette.
    std::size_t colour = 0;
    bool bold = false;
    bool dashed = false;
};

struct chart {
    std::string x_label;
    std::string y_label;
    bool logarithmic = false;
    std::vector<chart_line> lines{};
};

/// An SVG image of the class `chart`, and a list of the class `legend`.
[[nodiscard]] std::string to_html(const chart& drawn);

}  // namespace sluice::bench
