#include "http/conditions.hpp"

#include <algorithm>

#include <sluice/text/detail/syntax.hpp>

#include "http/date.hpp"

namespace sluice::detail {

namespace {

std::optional<std::time_t> date_in(const request& req, std::string_view name) {
    const std::optional<std::string_view> text = req.header(name);
    return text ? parse_http_date(*text) : std::nullopt;
}

enum class tag_comparison { strong, weak };

/// Whether the fields of that name list the tag. Nothing if there are none.
std::optional<bool> lists_tag(const request& req, std::string_view name, std::string_view etag,
                              tag_comparison comparison) {
    std::optional<bool> listed;
    for (const field& each : req.headers()) {
        if (!equals_ignoring_case(each.name, name)) {
            continue;
        }
        listed = false;
        for (std::string_view rest = each.value; !rest.empty();) {
            std::string_view tag = trim(cut(rest, ','));
            if (comparison == tag_comparison::weak && tag.starts_with("W/")) {
                tag.remove_prefix(2);
            }
            if (tag == etag || tag == "*") {
                return true;
            }
        }
    }
    return listed;
}

bool is_expected_version(const request& req, const validators& current) {
    if (const auto listed = lists_tag(req, "If-Match", current.etag, tag_comparison::strong)) {
        return *listed;
    }
    const auto date = date_in(req, "If-Unmodified-Since");
    return !date || !current.modified || *current.modified <= *date;
}

bool is_cached_version(const request& req, const validators& current) {
    if (const auto listed = lists_tag(req, "If-None-Match", current.etag, tag_comparison::weak)) {
        return *listed;
    }
    const auto date = date_in(req, "If-Modified-Since");
    return date && current.modified && *current.modified <= *date;
}

}  // namespace

bool has_conditions(const request& req) noexcept {
    return std::ranges::any_of(
        req.headers(), [](const field& each) { return equals_ignoring_case(each.name.substr(0, 3), "If-"); });
}

std::optional<status> unmet_condition(const request& req, const validators& current) {
    if (!has_conditions(req)) {
        return std::nullopt;
    }
    if (!is_expected_version(req, current)) {
        return status::precondition_failed;
    }
    return is_cached_version(req, current) ? std::optional{status::not_modified} : std::nullopt;
}

bool range_applies(const request& req, const validators& current) {
    const std::optional<std::string_view> version = req.header("If-Range");
    return !version || version == current.etag ||
           (current.modified && date_in(req, "If-Range") == current.modified);
}

}  // namespace sluice::detail
