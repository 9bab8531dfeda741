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

/// A standalone SVG image, with its legend.
[[nodiscard]] std::string to_svg(const chart& drawn);

}  // namespace sluice::bench
