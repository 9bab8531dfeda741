#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <sluice/server/problem.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

#include "http/field_lists.hpp"
#include "http/method.hpp"
#include "upstream/outgoing_access.hpp"

namespace sluice {

namespace detail {

namespace {

constexpr alphanumeric_and unreserved_letters{"-._~"};

std::string escape_value(std::string_view value) {
    return percent_encode(value, [](char letter) { return unreserved_letters.has(letter); });
}

std::string escape_segments(std::string_view value) {
    return percent_encode(value, [](char letter) { return unreserved_letters.has(letter) || letter == '/'; });
}

/// Some servers decode an escaped slash or backslash before they resolve dots.
bool has_dot_segment(std::string_view text) {
    return has_segment(text, ".") || has_segment(text, "..");
}

}  // namespace

std::string text_of_scalar(slot value) {
    const std::string text = write_json(value);
    return text.starts_with('"') ? from_json<std::string>(text) : text;
}

std::string fill_target(std::string_view pattern, std::span<const std::string> values) {
    std::string target;
    for (const std::string& value : values) {
        target += cut(pattern, '{');
        const bool keeps_slashes = !cut(pattern, '}').empty();
        const bool is_in_path = target.find('?') == std::string::npos;
        if (is_in_path && (has_dot_segment(value) || (value.empty() && !keeps_slashes))) {
            throw problem{status::bad_request,
                          R"(a value for a path cannot be empty, or have "." or ".." in it)"};
        }
        target += keeps_slashes ? escape_segments(value) : escape_value(value);
    }
    return target.append(pattern);
}

bool is_hop_by_hop(std::string_view name) noexcept {
    return is_connection_specific(name) ||
           is_one_of(name, {"Trailer", "Transfer-Encoding", "Content-Length", "Expect"});
}

std::string call_name::text() const {
    return fmt::format("{} {}", method_, pattern_.substr(0, pattern_.find('?')));
}

std::string call_name::at(std::string_view upstream) const {
    return fmt::format("{} at the upstream '{}'", text(), upstream);
}

bool may_repeat(const outgoing_request& asked) noexcept {
    return !outgoing_access::source(asked) && asked.idempotent.value_or(is_idempotent_method(asked.method()));
}

}  // namespace detail

void outgoing_request::set_line(std::string_view method, std::string target) {
    if (!detail::is_token(method)) {
        throw std::invalid_argument{fmt::format("{:?} cannot be a method", method)};
    }
    method_ = method;
    target_ = std::move(target);
}

void outgoing_request::add_query_text(std::string_view name, std::string_view value) {
    target_ += target_.find('?') == std::string::npos ? '?' : '&';
    target_ += detail::escape_value(name) + '=' + detail::escape_value(value);
}

void outgoing_request::set_header(std::string_view name, std::string_view value) {
    detail::require_valid_field(name, value);
    if (detail::is_hop_by_hop(name)) {
        return;
    }
    std::pair<std::string, std::string> added{name, detail::trim(value)};  // They may view the old field.
    std::erase_if(fields_,
                  [&](const auto& each) { return detail::equals_ignoring_case(each.first, added.first); });
    fields_.push_back(std::move(added));
}

void outgoing_request::set_body(std::string body, media_type type) {
    body_ = std::move(body);
    source_.reset();
    type_ = type.text();
}

std::optional<std::string_view> outgoing_request::header(std::string_view name) const noexcept {
    for (const auto& [each, value] : fields_) {
        if (detail::equals_ignoring_case(each, name)) {
            return value;
        }
    }
    return !type_.empty() && detail::equals_ignoring_case(name, "Content-Type") ? std::optional{type_}
                                                                                : std::nullopt;
}

}  // namespace sluice
