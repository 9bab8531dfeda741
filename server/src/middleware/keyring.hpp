#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::detail {

/// Secrets and their owners. The time to look one up depends on the length of the guess and on how many
/// there are, but not on what they hold or how long they are.
class keyring {
public:
    static constexpr std::size_t max_secret_bytes = 1024;

    /// `secret` must fit.
    void add(std::string owner, std::string_view secret);
    [[nodiscard]] std::optional<std::string> owner_of(std::string_view guess) const;

private:
    struct entry {
        std::string owner;
        std::size_t size = 0;
        std::array<char, max_secret_bytes> padded{};
    };

    std::vector<entry> entries_;
};

}  // namespace sluice::detail
