#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sluice/server/field.hpp>
#include <sluice/server/response.hpp>

namespace sluice::detail {

/// The parts of a response that only a protocol needs.
struct response_access {
    /// The Content-Type, unless that is among `field_lines` or there is none.
    static std::string_view type(const response& answer) noexcept { return answer.type_; }
    static std::string_view field_lines(const response& answer) noexcept { return answer.fields_; }
    static std::string& body(response& answer) noexcept { return answer.body_; }
    static bool closes(const response& answer) noexcept { return answer.closes_; }
    static bool names_server(const response& answer) noexcept { return answer.names_server_; }
};

/// Removes the first field from a response's `field_lines`.
std::optional<field> next_field(std::string_view& lines) noexcept;

}  // namespace sluice::detail
