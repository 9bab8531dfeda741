#include "handlers/middleware/token_bucket_table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/io/detail/entropy.hpp>

namespace sluice::detail {

token_bucket_table::token_bucket_table(async::duration interval, std::uint32_t burst, std::size_t clients)
    : interval_{interval},
      max_debt_{interval * (burst - 1)},
      salt_{fmt::format("{:016x}", random_bits())},
      // Shards are half empty on average, so that one hardly ever fills by chance.
      shards_(clients / (std::tuple_size_v<decltype(shard::accounts)> / 2) + 1) {}

async::duration token_bucket_table::try_spend(std::string_view key, async::time_point now) {
    fmt::memory_buffer salted;
    salted.append(salt_);
    salted.append(key);
    const std::size_t hash = std::hash<std::string_view>{}({salted.data(), salted.size()});
    auto& [mutex, accounts] = shards_[hash % shards_.size()];
    const std::scoped_lock lock{mutex};

    auto* place = std::ranges::find(accounts, hash, &account::key_hash);
    const bool is_known = place != accounts.end();
    if (!is_known) {
        place = std::ranges::min_element(accounts, {}, &account::full_at);
    }
    if (const async::duration wait = place->full_at - now - max_debt_; wait > async::duration{}) {
        return wait;
    }
    *place = {hash, (is_known ? std::max(place->full_at, now) : now) + interval_};
    return {};
}

}  // namespace sluice::detail
