#pragma once

#include <array>
#include <ctime>
#include <optional>
#include <string_view>

namespace sluice::detail {

/// A time as HTTP writes it: "Thu, 01 Jan 2026 00:00:00 GMT".
class http_date {
public:
    static constexpr std::size_t length = 29;

    [[gnu::cold, gnu::noinline]] explicit http_date(std::time_t time = 0) noexcept;

    [[nodiscard]] std::string_view text() const noexcept { return {text_.data(), length}; }

    /// Updates to the current time. Formats at most once a second.
    void refresh() noexcept {
        if (const std::time_t present = std::time(nullptr); present != time_) {
            *this = http_date{present};
        }
    }

private:
    std::time_t time_;
    std::array<char, length> text_{};
};

/// Reads any of HTTP's three forms.
[[nodiscard]] std::optional<std::time_t> parse_http_date(std::string_view text);

}  // namespace sluice::detail
