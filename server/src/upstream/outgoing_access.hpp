#pragma once

#include <sluice/server/upstream/outgoing_request.hpp>

namespace sluice::detail {

/// The parts of an outgoing request that only a call needs.
struct outgoing_access {
    static std::string_view pattern(const outgoing_request& asked) noexcept { return asked.pattern_; }
    static std::string& method(outgoing_request& asked) noexcept { return asked.method_; }
    static std::string& target(outgoing_request& asked) noexcept { return asked.target_; }
    static text_pairs& fields(outgoing_request& asked) noexcept { return asked.fields_; }
    static const text_pairs& fields(const outgoing_request& asked) noexcept { return asked.fields_; }
    static std::string_view& type(outgoing_request& asked) noexcept { return asked.type_; }
    static std::string_view& accepted_type(outgoing_request& asked) noexcept { return asked.accepted_type_; }
    static std::string_view accepted_type(const outgoing_request& asked) noexcept {
        return asked.accepted_type_;
    }
    /// Null unless the body is streamed.
    static const std::shared_ptr<body_source>& source(const outgoing_request& asked) noexcept {
        return asked.source_;
    }
};

/// Whether the field is about one connection, or frames the body.
[[nodiscard]] bool is_hop_by_hop(std::string_view name) noexcept;

/// What messages call a call. It has none of the values, which may be secret.
class call_name {
public:
    explicit call_name(const outgoing_request& asked)
        : method_{asked.method()}, pattern_{outgoing_access::pattern(asked)} {}

    /// As in "GET /v1/{}".
    [[nodiscard]] std::string text() const;
    [[nodiscard]] std::string at(std::string_view upstream) const;

private:
    std::string method_;
    std::string_view pattern_;
};

[[nodiscard]] bool may_repeat(const outgoing_request& asked) noexcept;

}  // namespace sluice::detail
