#include <fmt/format.h>

#include <sluice/server/problem.hpp>
#include <sluice/server/request.hpp>

#include "http/request_data.hpp"
#include "http/syntax.hpp"
#include "http/target.hpp"
#include "routing/route.hpp"

namespace sluice {

using detail::request_data;

std::string_view request::method() const noexcept {
    return request_data::of(*this).method_name;
}

std::string_view request::target() const noexcept {
    return request_data::of(*this).target_text;
}

std::string request::path() const {
    return detail::decode_path(request_data::of(*this).encoded_path);
}

std::string_view request::pattern() const noexcept {
    const detail::route* const matched = request_data::of(*this).matched;
    return matched ? matched->pattern.text() : std::string_view{};
}

std::string request::param_text(std::string_view name) const {
    const request_data& data = request_data::of(*this);
    if (const auto index = data.matched ? data.matched->pattern.index_of(name) : std::nullopt) {
        return detail::decode_path(data.encoded_params[*index]);
    }
    throw std::logic_error{fmt::format("the pattern '{}' has no {{{}}}", pattern(), name)};
}

std::optional<std::string> request::query_text(std::string_view name) const {
    std::string_view rest = request_data::of(*this).encoded_query;
    while (const auto pair = detail::next_pair(rest)) {
        if (detail::decode_form_text(pair->name) == name) {
            return detail::decode_form_text(pair->value);
        }
    }
    return std::nullopt;
}

text_pairs request::query() const {
    text_pairs pairs;
    std::string_view rest = request_data::of(*this).encoded_query;
    while (const auto pair = detail::next_pair(rest)) {
        pairs.emplace_back(detail::decode_form_text(pair->name), detail::decode_form_text(pair->value));
    }
    return pairs;
}

std::optional<std::string_view> request::header(std::string_view name) const noexcept {
    for (const field& each : headers()) {
        if (detail::equals_ignoring_case(each.name, name)) {
            return each.value;
        }
    }
    return std::nullopt;
}

std::span<const field> request::headers() const noexcept {
    return request_data::of(*this).fields;
}

std::string_view request::body() const noexcept {
    return request_data::of(*this).content;
}

std::string_view request::backend() const noexcept {
    return request_data::of(*this).backend_label;
}

std::stop_token request::stop_token() const noexcept {
    return request_data::of(*this).stop.get_token();
}

stop_reason request::stop_reason() const noexcept {
    return request_data::of(*this).why_stopped;
}

void request::refuse(std::string_view kind, std::string_view name, std::string_view expected) {
    throw problem{status::bad_request, fmt::format("the {} '{}' must be {}", kind, name, expected)};
}

std::optional<bool> detail::bool_from_text(std::string_view text) noexcept {
    if (list_contains("true,1,on,yes", text)) {
        return true;
    }
    if (list_contains("false,0,off,no", text)) {
        return false;
    }
    return std::nullopt;
}

}  // namespace sluice
