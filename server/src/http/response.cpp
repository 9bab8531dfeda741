#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <sluice/server/response.hpp>

#include "http/response_access.hpp"
#include "http/syntax.hpp"

namespace sluice {

std::optional<field> detail::next_field(std::string_view& lines) noexcept {
    if (lines.empty()) {
        return std::nullopt;
    }
    std::string_view line = cut(lines, '\n');
    const std::string_view name = cut(line, ':');
    return field{name, line.substr(1, line.size() - 2)};
}

response::response(const problem& error) : code_{error.code()}, type_{"application/problem+json"} {
    boost::json::object document{{"title", reason_phrase(code_)}, {"status", static_cast<int>(code_)}};
    if (!error.detail().empty()) {
        document["detail"] = error.detail();
    }
    body_ = boost::json::serialize(document);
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

response& response::set_status(status code) & {
    code_ = detail::checked(code);
    return *this;
}

response& response::set_header(std::string_view name, std::string_view value) & {
    const std::size_t earlier = fields_.size();
    const bool replaces = header(name).has_value();
    add_header(name, value);
    if (replaces) {
        // `name` may have viewed the old fields, so the new line supplies it.
        std::string_view added = std::string_view{fields_}.substr(earlier);
        const std::string_view replaced = added.substr(0, added.find(':'));
        std::string kept;
        for (std::string_view lines{fields_.data(), earlier}; const auto each = detail::next_field(lines);) {
            if (!detail::equals_ignoring_case(each->name, replaced)) {
                kept += fmt::format("{}: {}\r\n", each->name, each->value);
            }
        }
        fields_ = std::move(kept.append(added));
    }
    return *this;
}

response& response::add_header(std::string_view name, std::string_view value) & {
    if (!detail::is_token(name)) {
        throw std::invalid_argument{fmt::format("'{}' cannot be the name of a header field", name)};
    }
    if (!detail::is_field_value(value)) {
        throw std::invalid_argument{
            fmt::format("the value for {} has a line break or a control character", name)};
    }
    if (detail::equals_ignoring_case(name, "Connection")) {
        closes_ = detail::list_contains(value, "close");
    } else if (!detail::list_contains("Content-Length,Transfer-Encoding,Date", name)) {
        if (detail::equals_ignoring_case(name, "Content-Type")) {
            type_ = {};
        }
        names_server_ = names_server_ || detail::equals_ignoring_case(name, "Server");
        fields_ += fmt::format("{}: {}\r\n", name, detail::trim(value));
    }
    return *this;
}

}  // namespace sluice
