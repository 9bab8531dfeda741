#include <algorithm>

#include <sluice/middleware/same_origin.hpp>

#include "handlers/middleware/origin_pattern.hpp"
#include "http/field_lists.hpp"

sluice::middleware sluice::same_origin(const same_origin_options& options) {
    return [trusted = detail::origin_patterns(options.origins, "same_origin")](
               const request& req) -> std::optional<response> {
        const auto is_origin = [origin = req.header("Origin").value_or("")](
                                   const detail::origin_pattern& each) { return each.matches(origin); };
        if (detail::list_contains("GET,HEAD,OPTIONS", req.method()) || !detail::is_from_another_site(req) ||
            std::ranges::any_of(trusted, is_origin)) {
            return std::nullopt;
        }
        return problem{status::forbidden,
                       "a page of another origin may not change anything here (same_origin)"};
    };
}
