#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

#include "http/field_lists.hpp"
#include "http/response_access.hpp"
#include "plumbing/json_writer.hpp"

namespace sluice {
namespace {

bool is_set_by_server(std::string_view name) noexcept {
    return detail::equals_ignoring_case(name, "Content-Length") ||
           detail::equals_ignoring_case(name, "Transfer-Encoding") ||
           detail::equals_ignoring_case(name, "Date");
}

/// `name` and `value` may view `lines`.
void append_field(std::string& lines, std::string_view name, std::string_view value) {
    const std::size_t size = lines.size() + name.size() + value.size() + 4;
    std::string outgrown;
    if (size > lines.capacity()) {
        outgrown.reserve(std::max<std::size_t>(size + size / 2, 128));
    }
    std::string& target = size > lines.capacity() ? outgrown.assign(lines) : lines;
    target.append(name).append(": ").append(value).append("\r\n");
    if (&target == &outgrown) {
        lines.swap(outgrown);
    }
}

}  // namespace

std::optional<field> detail::next_field(std::string_view& lines) noexcept {
    if (lines.empty()) {
        return std::nullopt;
    }
    std::string_view line = cut(lines, '\n');
    const std::string_view name = cut(line, ':');
    return field{name, line.substr(1, line.size() - 2)};
}

void detail::add_valid_field(response& answer, std::string_view name, std::string_view value) {
    response_access::names_server(answer) |= equals_ignoring_case(name, "Server");
    append_field(response_access::field_lines(answer), name, value);
}

void detail::describe_absent_body(response& answer, std::optional<std::uint64_t> length) {
    response_access::lacks_body(answer) = true;
    if (length) {
        append_field(response_access::field_lines(answer), "Content-Length", std::to_string(*length));
    }
}

std::optional<std::uint64_t> detail::take_absent_length(response& answer) {
    const auto length = from_text<std::uint64_t>(std::string{answer.header("Content-Length").value_or("")});
    response_access::lacks_body(answer) = false;
    answer.remove_header("Content-Length");
    return length;
}

response::response(const problem& error)
    : code_{error.code()}, type_{"application/problem+json"}, problem_{std::make_shared<problem>(error)} {
    detail::json_writer json;
    json.open('{').member("title", reason_phrase(code_)).member("status", static_cast<int>(code_));
    if (!error.detail().empty()) {
        json.member("detail", error.detail());
    }
    if (!error.errors().empty()) {
        json.open("errors", '[');
        for (const input_error& each : error.errors()) {
            json.open('{').member("pointer", each.pointer).member("detail", each.detail).close("}");
        }
        json.close("]");
    }
    body_ = json.close("}").finish();
}

status detail::checked(status code) {
    if (code < status{200} || code > status{599}) {
        throw std::invalid_argument{
            fmt::format("{} cannot be the status of a response", static_cast<int>(code))};
    }
    return code;
}

std::optional<std::string_view> response::header(std::string_view name) const noexcept {
    if (!type_.empty() && detail::equals_ignoring_case(name, "Content-Type")) {
        return type_;
    }
    std::string_view lines = fields_;
    while (const auto each = detail::next_field(lines)) {
        if (detail::equals_ignoring_case(each->name, name)) {
            return each->value;
        }
    }
    return std::nullopt;
}

std::vector<field> response::headers() const {
    std::vector<field> all;
    if (!type_.empty()) {
        all.push_back({"Content-Type", type_});
    }
    for (std::string_view lines = fields_; const auto each = detail::next_field(lines);) {
        all.push_back(*each);
    }
    return all;
}

response& response::set_body(std::string body) & {
    body_ = std::move(body);
    shared_.reset();
    source_.reset();
    if (lacks_body_) {
        detail::take_absent_length(*this);
    }
    if (code_ == status::switching_protocols) {  // There is nothing left to switch to.
        code_ = status::ok;
    }
    problem_.reset();
    return *this;
}

response& response::set_status(status code) & {
    code_ = detail::checked(code);
    return *this;
}

response& response::set_header(std::string_view name, std::string_view value) & {
    if (!header(name)) {
        return add_header(name, value);
    }
    // `name` and `value` may view the old fields, so copy them. Validate them first, so that an exception
    // leaves the response unchanged.
    const std::string own_name{name};
    const std::string own_value{value};
    response trial;
    trial.add_header(own_name, own_value);
    return remove_header(own_name).add_header(own_name, own_value);
}

response& response::remove_header(std::string_view name) & {
    std::string kept;
    for (std::string_view lines = fields_; const auto each = detail::next_field(lines);) {
        if (!detail::equals_ignoring_case(each->name, name)) {
            append_field(kept, each->name, each->value);
        }
    }
    if (detail::equals_ignoring_case(name, "Content-Type")) {
        type_ = {};
    }
    names_server_ = names_server_ && !detail::equals_ignoring_case(name, "Server");
    fields_ = std::move(kept);
    return *this;
}

response& response::add_header(std::string_view name, std::string_view value) & {
    detail::require_valid_field(name, value);
    if (detail::equals_ignoring_case(name, "Connection")) {
        closes_ = detail::list_contains(value, "close");
    } else if (!is_set_by_server(name)) {
        if (detail::equals_ignoring_case(name, "Content-Type")) {
            type_ = {};
        }
        detail::add_valid_field(*this, name, detail::trim(value));
    }
    return *this;
}

response redirect(std::string_view location, status code) {
    static constexpr detail::alphanumeric_and url_letters{"-._~:/?#[]@!$&'()*+,;=%"};
    const std::string encoded =
        detail::percent_encode(location, [](char letter) { return url_letters.has(letter); });
    return response{code}.set_header("Location", encoded);
}

}  // namespace sluice
