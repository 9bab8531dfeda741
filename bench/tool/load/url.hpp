#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sluice::bench {

struct url {
    bool secure = false;
    std::string authority{};
    std::string host{};
    std::string port{};
    std::string target = "/";

    /// Without a scheme, it is `http`. Nothing if it cannot be an HTTP URL, or has a user name.
    [[nodiscard]] static std::optional<url> parse(std::string_view text);
    [[nodiscard]] std::string origin() const { return (secure ? "https://" : "http://") + authority; }
};

/// A path and query as typed, made fit for a request line.
[[nodiscard]] std::string request_target(std::string_view typed);

}  // namespace sluice::bench
