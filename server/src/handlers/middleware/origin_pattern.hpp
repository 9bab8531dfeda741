#pragma once

#include <string>
#include <vector>

#include <fmt/format.h>

#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

/// An origin, or all those on the subdomains of one.
class origin_pattern {
public:
    /// Throws `config_error` in the name of `user`.
    origin_pattern(std::string_view text, std::string_view user) {
        const std::size_t scheme_size = text.find("://");
        const std::string_view scheme = text.substr(0, scheme_size);
        std::string_view authority = scheme == text ? "" : text.substr(scheme_size + 3);
        subdomains_ = authority.starts_with("*.");
        authority.remove_prefix(subdomains_ ? 1 : 0);
        if (!is_token(scheme) || authority.empty() || !authority_letters.has_all(authority) ||
            (scheme == "https" && authority.ends_with(":443")) ||
            (scheme == "http" && authority.ends_with(":80"))) {
            throw config_error{
                fmt::format("{}: '{}' is not an origin as browsers send it; write 'https://app.example' or "
                            "'https://*.example', with no path, final slash or default port{}",
                            user, text, user == "cors" ? ", or else only '*'" : "")};
        }
        front_ = fmt::format("{}://", scheme);
        back_ = authority;
    }

    [[nodiscard]] bool matches(std::string_view origin) const noexcept {
        if (origin.size() < front_.size() + back_.size()) {
            return false;
        }
        const std::string_view between =
            origin.substr(front_.size(), origin.size() - front_.size() - back_.size());
        return equals_ignoring_case(origin.substr(0, front_.size()), front_) &&
               equals_ignoring_case(origin.substr(origin.size() - back_.size()), back_) &&
               between.empty() != subdomains_ && authority_letters.has_all(between);
    }

private:
    static constexpr alphanumeric_and authority_letters{"-._:[]"};

    std::string front_;
    std::string back_;
    bool subdomains_ = false;
};

[[nodiscard]] inline std::vector<origin_pattern> origin_patterns(const std::vector<std::string>& texts,
                                                                 std::string_view user) {
    std::vector<origin_pattern> all;
    all.reserve(texts.size());
    for (const std::string& each : texts) {
        all.emplace_back(each, user);
    }
    return all;
}

}  // namespace sluice::detail
