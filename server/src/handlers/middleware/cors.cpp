#include <algorithm>

#include <fmt/ranges.h>

#include <sluice/middleware/cors.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/middleware/origin_pattern.hpp"
#include "http/field_lists.hpp"

namespace sluice::detail {
namespace {

std::string list_of_names(const std::vector<std::string>& names, std::string_view option) {
    for (const std::string& name : names) {
        if (!is_token(name) || name == "*") {
            throw config_error{fmt::format(
                "cors: '{}' in .{} is not a name; give each name by itself, and no wildcard", name, option)};
        }
    }
    return fmt::to_string(fmt::join(names, ", "));
}

/// The error for a preflight that asks for these names, or nothing if they are all allowed.
std::optional<problem> preflight_error(std::string_view asked, std::string_view allowed,
                                       std::string_view kind) {
    while (!allowed.empty() && !asked.empty()) {
        if (const std::string_view name = trim(cut(asked, ','));
            !name.empty() && !list_contains(allowed, name)) {
            return problem{status::forbidden,
                           fmt::format("other origins may use these {}: {}", kind, allowed)};
        }
    }
    return std::nullopt;
}

class cors_layer {
public:
    explicit cors_layer(const cors_options& options)
        : any_origin_{options.origins == std::vector<std::string>{"*"}},
          credentials_{options.credentials},
          methods_{list_of_names(options.methods, "methods")},
          headers_{list_of_names(options.headers, "headers")},
          exposed_{list_of_names(options.exposed_headers, "exposed_headers")},
          max_age_{std::to_string(options.max_age.count())} {
        if (options.origins.empty()) {
            throw config_error{"cors: .origins is empty; name the sites that may call, or give '*' for all"};
        }
        if (any_origin_ && credentials_) {
            throw config_error{
                "cors: .credentials with the origin '*' would let every site act as your users; name the "
                "sites in .origins"};
        }
        if (options.max_age.count() < 0) {
            throw config_error{"cors: .max_age is negative; give 0 to have no preflight remembered"};
        }
        if (!any_origin_) {
            origins_ = origin_patterns(options.origins, "cors");
        }
    }

    std::optional<response> operator()(const request& req) const {
        if (req.method() != "OPTIONS" || !req.header("Origin") || !req.header(asked_method)) {
            return std::nullopt;
        }
        const std::optional<std::string_view> origin = allowed_origin(req);
        response answer =
            origin ? answer_preflight(req) : problem{status::forbidden, "this origin is not allowed"};
        allow(origin, answer);
        return answer;
    }

    void operator()(const request& req, response& answer) const {
        const std::optional<std::string_view> origin = allowed_origin(req);
        if (origin && !exposed_.empty()) {
            answer.add_header("Access-Control-Expose-Headers", exposed_);
        }
        allow(origin, answer);
    }

private:
    static constexpr std::string_view asked_method = "Access-Control-Request-Method";
    static constexpr std::string_view asked_headers = "Access-Control-Request-Headers";

    void allow(std::optional<std::string_view> origin, response& answer) const {
        if (origin) {
            answer.set_header("Access-Control-Allow-Origin", *origin);
            if (credentials_) {
                answer.set_header("Access-Control-Allow-Credentials", "true");
            }
        }
        if (!any_origin_) {
            add_vary(answer, "Origin");
        }
    }

    /// "*" is sent even if the request has no Origin, as a cache may reuse the response for one that has.
    [[nodiscard]] std::optional<std::string_view> allowed_origin(const request& req) const {
        if (any_origin_) {
            return "*";
        }
        const std::optional<std::string_view> origin = req.header("Origin");
        const auto fits = [&](const origin_pattern& pattern) { return pattern.matches(*origin); };
        return origin && std::ranges::any_of(origins_, fits) ? origin : std::nullopt;
    }

    [[nodiscard]] response answer_preflight(const request& req) const {
        const std::string_view method = *req.header(asked_method);
        const std::string headers = combined_value(req.headers(), asked_headers);
        if (const auto objection = preflight_error(method, methods_, "methods")) {
            return *objection;
        }
        if (const auto objection = preflight_error(headers, headers_, "header fields")) {
            return *objection;
        }
        response answer{status::no_content};
        answer.add_header("Access-Control-Allow-Methods", method);
        if (!headers.empty()) {
            answer.add_header("Access-Control-Allow-Headers", headers);
        }
        answer.add_header("Access-Control-Max-Age", max_age_);
        add_vary(answer, asked_method);
        add_vary(answer, asked_headers);
        return answer;
    }

    bool any_origin_;
    bool credentials_;
    std::vector<origin_pattern> origins_;
    std::string methods_;
    std::string headers_;
    std::string exposed_;
    std::string max_age_;
};

}  // namespace
}  // namespace sluice::detail

sluice::middleware sluice::cors(const cors_options& options) {
    return detail::cors_layer{options};
}
