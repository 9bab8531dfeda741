#include "text/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include <sluice/server/http/html.hpp>

#include "text/table.hpp"

namespace sluice::bench {
namespace {

// As narrow as a phone, so that text is not scaled down there.
constexpr double width = 380;
constexpr double left = 62;
constexpr double right = width - 30;
constexpr double top = 14;
constexpr double bottom = 230;
constexpr double height = bottom + 48;
constexpr std::array palette{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                             "#56b4e9", "#5d3a9b", "#8c510a", "#222222"};

/// Round tick values that span the data. `share` gives a value's position between the first tick and the
/// last.
struct axis {
    axis(const std::vector<double>& values, bool logarithmic) : logarithmic{logarithmic} {
        const auto [least, most] = std::ranges::minmax(values);
        if (logarithmic) {
            for (double power = std::floor(std::log10(least)); ticks.size() < 2 || ticks.back() < most;
                 ++power) {
                ticks.push_back(std::pow(10, power));
            }
            return;
        }
        const double unit = std::pow(10, std::floor(std::log10(most / 7)));
        const double step = unit * (most / unit <= 14 ? 2 : 5) * (most / unit <= 35 ? 1 : 2);
        while (ticks.empty() || ticks.back() < most) {
            ticks.push_back(step * static_cast<double>(ticks.size()));
        }
    }

    [[nodiscard]] double share(double value) const {
        return logarithmic
                   ? std::log(std::max(value / ticks.front(), 1.0)) / std::log(ticks.back() / ticks.front())
                   : value / ticks.back();
    }

    bool logarithmic;
    std::vector<double> ticks;
};

axis axis_for(const chart& drawn, double chart_line::point::* which, bool logarithmic) {
    constexpr double min_shown = 0.001;
    std::vector<double> values;
    for (const chart_line& line : drawn.lines) {
        for (const chart_line::point& point : line.points) {
            values.push_back(std::max(point.*which, min_shown));
        }
    }
    return {values.empty() ? std::vector{1.0} : values, logarithmic};
}

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  std::string_view more = {}) {
    return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}'{}>{}</text>\n", x, y, anchor, more,
                       escape_html(text));
}

std::string stroked(const chart_line& line, std::string_view points) {
    return fmt::format(
        "<polyline fill='none' stroke='{}' stroke-width='{}' stroke-dasharray='{}' points='{}'/>",
        palette[line.colour % palette.size()], line.bold ? 3.5 : 1.5, line.dashed ? "5 4" : "none", points);
}

/// It is HTML, as SVG cannot wrap a long name.
std::string legend_of(const chart& drawn) {
    std::string items;
    for (const chart_line& line : drawn.lines) {
        if (!line.name.empty()) {
            items += fmt::format(
                "<li><svg width='24' height='8' aria-hidden='true'>{0}</svg><{1}>{2}</{1}></li>\n",
                stroked(line, "0,4 24,4"), line.bold ? "b" : "span", escape_html(line.name));
        }
    }
    return "<ul class='legend'>\n" + items + "</ul>\n";
}

}  // namespace

std::string to_html(const chart& drawn) {
    const axis across = axis_for(drawn, &chart_line::point::x, false);
    const axis up = axis_for(drawn, &chart_line::point::y, drawn.logarithmic);
    const auto x_of = [&](double value) { return left + (right - left) * across.share(value); };
    const auto y_of = [&](double value) { return bottom - (bottom - top) * up.share(value); };

    std::string body;
    // Numbers of five digits would touch each other.
    const std::size_t stride = across.ticks.size() > 6 && across.ticks.back() >= 10'000 ? 2 : 1;
    for (std::size_t index = 0; index < across.ticks.size(); ++index) {
        const double tick = across.ticks[index];
        body += fmt::format("<path d='M{:.0f} {}V{}' stroke='#e4e4e4'/>", x_of(tick), top, bottom);
        body += index % stride == 0 ? label(x_of(tick), bottom + 18, "middle", rounded(tick)) : "";
    }
    for (const double tick : up.ticks) {
        body += fmt::format("<path d='M{} {:.0f}H{}' stroke='#e4e4e4'/>", left, y_of(tick), right);
        body += label(left - 8, y_of(tick) + 4, "end", rounded(tick));
    }
    body += label((left + right) / 2, bottom + 40, "middle", drawn.x_label);
    body += label(-(top + bottom) / 2, 16, "middle",
                  drawn.y_label + (drawn.logarithmic ? " (logarithmic)" : ""), " transform='rotate(-90)'");

    for (const chart_line& line : drawn.lines) {
        std::string points;
        for (const auto& [x, y] : line.points) {
            points += fmt::format("{:.1f},{:.1f} ", x_of(x), y_of(y));
        }
        body += stroked(line, points) + '\n';
    }
    return fmt::format("<svg class='chart' viewBox='0 0 {} {}' font-size='13'>\n{}</svg>\n{}", width, height,
                       body, legend_of(drawn));
}

}  // namespace sluice::bench
