#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::detail {

/// A route's path, such as "/users/{id}/files/{path...}", taken apart.
class route_pattern {
public:
    enum class segment_kind { literal, param, rest };
    struct segment {
        segment_kind kind;
        std::string text;  // The decoded literal, or the parameter's name.
    };

    /// Throws `config_error` if it is malformed.
    explicit route_pattern(std::string_view text);

    [[nodiscard]] std::string_view text() const noexcept { return text_; }
    [[nodiscard]] const std::vector<segment>& segments() const noexcept { return segments_; }
    [[nodiscard]] const std::vector<std::string>& names() const noexcept { return names_; }
    /// Which of the parameters has that name.
    [[nodiscard]] std::optional<std::size_t> index_of(std::string_view name) const noexcept;

private:
    void add_segment(std::string_view text);
    [[noreturn]] void refuse(std::string_view why) const;

    std::string text_;
    std::vector<segment> segments_;
    std::vector<std::string> names_;
};

}  // namespace sluice::detail
