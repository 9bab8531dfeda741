#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// What each client may still ask for, in a fixed amount of memory. Safe from any thread.
///
/// A key hashes to one shelf, which has a lock of its own. A newcomer takes the place of the client there
/// that has used the least, but never of one that is being refused: if all are, the newcomer is too.
class allowance_table {
public:
    /// A client earns a request in each `interval`, and can save up `burst`.
    allowance_table(async::duration interval, std::uint32_t burst, std::size_t clients);

    /// Spends one request and returns zero, or else returns how long it is until there is one.
    [[nodiscard]] async::duration try_spend(std::string_view key, async::time_point now);

private:
    struct account {
        std::size_t key_hash = 0;
        async::time_point full_at{};
    };
    struct shelf {
        std::mutex mutex;
        std::array<account, 32> accounts;
    };

    async::duration interval_;
    /// How far off `full_at` is when exactly one request is left.
    async::duration max_debt_;
    std::string salt_;  // Keeps clients from choosing their shelf.
    std::vector<shelf> shelves_;
};

}  // namespace sluice::detail
