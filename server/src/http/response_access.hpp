#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sluice/server/detail/body_source.hpp>
#include <sluice/server/http/field.hpp>
#include <sluice/server/http/response.hpp>

#include "http/shared_body.hpp"

namespace sluice::detail {

/// The parts of a response that only a protocol needs.
struct response_access {
    /// The Content-Type, unless that is among `field_lines` or there is none.
    static std::string_view type(const response& answer) noexcept { return answer.type_; }
    static std::string_view field_lines(const response& answer) noexcept { return answer.fields_; }
    static std::string& field_lines(response& answer) noexcept { return answer.fields_; }
    static status& code(response& answer) noexcept { return answer.code_; }
    /// It copies a body that is shared.
    static std::string& body(response& answer) {
        if (answer.shared_) [[unlikely]] {
            answer.body_ = std::exchange(answer.shared_, nullptr)->text;
        }
        return answer.body_;
    }
    /// Null unless the body is shared.
    static const std::shared_ptr<const shared_text>& shared(const response& answer) noexcept {
        return answer.shared_;
    }
    static void share(response& answer, std::shared_ptr<const shared_body> body) noexcept {
        answer.body_.clear();
        answer.shared_ = std::move(body);
    }
    static const std::shared_ptr<body_source>& source(const response& answer) noexcept {
        return answer.source_;
    }
    static std::shared_ptr<body_source>& source(response& answer) noexcept { return answer.source_; }
    /// The problem that the response was made from. Null once the error page has been applied.
    static std::shared_ptr<const problem>& cause(response& answer) noexcept { return answer.problem_; }
    static refusal_mark& refusal(response& answer) noexcept { return answer.refusal_; }
    static bool closes(const response& answer) noexcept { return answer.closes_; }
    static bool names_server(const response& answer) noexcept { return answer.names_server_; }
    static bool& names_server(response& answer) noexcept { return answer.names_server_; }
    static bool lacks_body(const response& answer) noexcept { return answer.lacks_body_; }
    static bool& lacks_body(response& answer) noexcept { return answer.lacks_body_; }
};

/// As `add_header`, for a field that is known to be valid, and to be none that the server sets.
void add_valid_field(response& answer, std::string_view name, std::string_view value);

/// Makes it an answer to HEAD, whose body would have that length. Only a client that asks with HEAD is told.
void describe_absent_body(response& answer, std::optional<std::uint64_t> length);
/// Undoes that, and gives the length.
std::optional<std::uint64_t> take_absent_length(response& answer);

/// Removes and returns the first field of `lines`, which is a response's `field_lines`.
std::optional<field> next_field(std::string_view& lines) noexcept;

}  // namespace sluice::detail
