#pragma once

#include <array>
#include <string>
#include <string_view>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// What one I/O thread has lately made of a route's targets, so that a popular one is parsed once.
class recent_targets {
public:
    struct parsed {
        std::string target;
        std::string arguments;
        std::size_t hash = 0;
        /// Those in its query, as they stand in a key.
        std::string credentials;
        async::time_point expires_at{};
    };

    static constexpr std::size_t max_target_bytes = 256;
    /// A member's default need not be constant.
    static constexpr std::chrono::milliseconds lifetime{1};

    /// It may hold another target.
    [[nodiscard]] parsed& place_of(std::string_view target) noexcept {
        return places_[std::hash<std::string_view>{}(target) % places_.size()];
    }

private:
    std::array<parsed, 32> places_;
};

}  // namespace sluice::detail
