#include <algorithm>
#include <cmath>
#include <iterator>
#include <stdexcept>

#include <fmt/format.h>

#include "metrics/metric_store.hpp"

namespace sluice::detail {

namespace {

bool is_name(std::string_view name) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return !name.empty() && name.find_first_not_of(letters) == std::string_view::npos &&
           (name.front() < '0' || name.front() > '9');
}

/// `special` are the letters, beside the line feed, that need a backslash.
std::string escaped(std::string_view text, std::string_view special) {
    std::string result;
    for (const char letter : text) {
        if (letter == '\n' || special.find(letter) != std::string_view::npos) {
            result += '\\';
        }
        result += letter == '\n' ? 'n' : letter;
    }
    return result;
}

std::string number_text(double number) {
    if (std::isinf(number)) {
        return number > 0 ? "+Inf" : "-Inf";
    }
    return std::isnan(number) ? "NaN" : fmt::to_string(number);
}

void write_line(std::string& text, std::string_view name, std::string_view labels, std::string_view value) {
    if (labels.empty()) {
        fmt::format_to(std::back_inserter(text), "{} {}\n", name, value);
    } else {
        fmt::format_to(std::back_inserter(text), "{}{{{}}} {}\n", name, labels, value);
    }
}

std::string value_text(const series& single) {
    if (const auto* const count = std::get_if<counter>(&single.instrument)) {
        return fmt::to_string(count->value());
    }
    const auto* const level = std::get_if<gauge>(&single.instrument);
    return number_text(level ? level->value() : std::get<series::watcher>(single.instrument)());
}

}  // namespace

void check_metric_name(std::string_view name) {
    if (!is_name(name)) {
        throw std::invalid_argument{
            fmt::format("'{}' cannot name a metric or a label: use letters, digits and '_'", name)};
    }
}

std::string label_text(metric_labels labels) {
    std::ranges::sort(labels);
    std::string text;
    std::string_view previous;
    for (const auto& [name, value] : labels) {
        check_metric_name(name);
        if (name == "le" || name.starts_with("__") || name == std::exchange(previous, name)) {
            throw std::invalid_argument{fmt::format("the label '{}' is taken", name)};
        }
        text += fmt::format("{}{}=\"{}\"", text.empty() ? "" : ",", name, escaped(value, "\\\""));
    }
    return text;
}

std::string_view series::type() const noexcept {
    if (std::holds_alternative<counter>(instrument)) {
        return "counter";
    }
    return std::holds_alternative<histogram>(instrument) ? "histogram" : "gauge";
}

std::string metric_store::to_text() const {
    std::map<std::string_view, std::map<std::string_view, parts>> families;
    for (const series* each = newest_; each != nullptr; each = each->older) {
        families[each->name][each->labels].push_back(each);
    }
    std::string text;
    for (const auto& [name, family] : families) {
        const series& first = *family.begin()->second.front();
        text +=
            fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, escaped(first.help, "\\"), first.type());
        for (const auto& [labels, summed] : family) {
            if (std::holds_alternative<histogram>(first.instrument)) {
                write_histogram(text, summed);
            } else {
                write_line(text, name, labels, value_text(*summed.front()));
            }
        }
    }
    return text;
}

void metric_store::write_histogram(std::string& text, const parts& summed) {
    const series& first = *summed.front();
    const std::vector<double>& bounds = std::get<histogram>(first.instrument).bounds_;
    std::uint64_t count = 0;
    for (std::size_t index = 0; index <= bounds.size(); ++index) {
        for (const series* part : summed) {
            count += std::get<histogram>(part->instrument).counts_.at(index);
        }
        const std::string labels = fmt::format("{}{}le=\"{}\"", first.labels, first.labels.empty() ? "" : ",",
                                               number_text(index < bounds.size() ? bounds[index] : HUGE_VAL));
        write_line(text, first.name + "_bucket", labels, fmt::to_string(count));
    }
    double sum = 0;
    for (const series* part : summed) {
        sum += std::get<histogram>(part->instrument).sum_;
    }
    write_line(text, first.name + "_sum", first.labels, number_text(sum));
    write_line(text, first.name + "_count", first.labels, fmt::to_string(count));
}

}  // namespace sluice::detail
