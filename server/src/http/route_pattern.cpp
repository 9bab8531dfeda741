#include "http/route_pattern.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/target.hpp"

namespace sluice::detail {

route_pattern::route_pattern(std::string_view text) : text_{text} {
    if (!text.starts_with('/')) {
        refuse("it must begin with '/'");
    }
    if (text.find_first_of("?#") != std::string_view::npos) {
        refuse("it is a path, without '?' or '#'; the handler reads the query");
    }
    while (!text.empty()) {
        const std::string_view part = text.substr(1, text.find('/', 1) - 1);
        add_segment(part);
        text.remove_prefix(1 + part.size());
    }
}

std::optional<std::size_t> route_pattern::index_of(std::string_view name) const noexcept {
    const auto found = std::ranges::find(names_, name);
    return found == names_.end() ? std::nullopt
                                 : std::optional{static_cast<std::size_t>(found - names_.begin())};
}

void route_pattern::add_segment(std::string_view text) {
    if (!segments_.empty() && segments_.back().kind == segment_kind::rest) {
        refuse(fmt::format("{{{}...}} takes the rest of the path, so it must come last", names_.back()));
    }
    if (text.starts_with(':') || text == "*") {
        refuse(fmt::format("for '{}' write {{name}}, or {{name...}} for the rest of the path", text));
    }
    if (text.find_first_of("{}") == std::string_view::npos) {
        segments_.push_back({segment_kind::literal, percent_decode(text)});
        return;
    }
    const bool is_rest = text.ends_with("...}");
    const std::string_view name = text.substr(1, text.size() - (is_rest ? 5 : 2));
    static constexpr alphanumeric_and name_letters{"_-"};
    if (!text.starts_with('{') || !text.ends_with('}') || name.empty() || !name_letters.has_all(name)) {
        refuse(fmt::format("'{}' must be a whole segment of the form {{name}} or {{name...}}", text));
    }
    if (index_of(name)) {
        refuse(fmt::format("it has {{{}}} twice", name));
    }
    names_.emplace_back(name);
    segments_.push_back({is_rest ? segment_kind::rest : segment_kind::param, std::string{name}});
}

void route_pattern::refuse(std::string_view why) const {
    throw config_error{fmt::format("the route pattern '{}' is malformed: {}", text_, why)};
}

}  // namespace sluice::detail
