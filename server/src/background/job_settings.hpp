#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <sluice/executor/detail/redis_script.hpp>
#include <sluice/settings/options.hpp>

namespace sluice::detail::jobs {

/// The section `[jobs]`.
struct job_settings {
    /// Leaves mistakes for the settings' `check()`.
    explicit job_settings(const options& section);

    /// Lowers the limits of a store in memory, so that it takes little more than half of that budget at
    /// worst.
    void fit_into(std::uint64_t budget) noexcept;
    [[nodiscard]] bool is_in_memory() const noexcept { return file.empty() && !redis; }
    /// What a store in memory needs for a job's row and its indexes.
    static constexpr std::int64_t bytes_for_a_row = 512;

    /// The SQLite file. Empty for the other stores.
    std::string file;
    bool is_default_store = false;
    std::optional<redis::server_settings> redis;

    /// For large bodies and results. Empty for a store in memory, which makes its own, and for Redis by
    /// default.
    std::string folder;
    [[nodiscard]] bool has_files() const noexcept { return !redis || !folder.empty(); }
    /// A larger body or result is a file, or else is refused.
    [[nodiscard]] std::size_t max_bytes_in_store() const noexcept {
        return has_files() ? std::min(max_job_bytes, std::size_t{4} << 20U) : max_job_bytes;
    }

    std::uint64_t max_file_bytes;
    std::int64_t max_queue;
    std::int64_t max_stored;
    std::int64_t max_bytes;
    std::size_t max_job_bytes;
    std::chrono::milliseconds keep;
    int max_attempts;
    std::chrono::milliseconds retry_pause;
    std::chrono::milliseconds lease;
    double share;
    /// Whether a Redis that evicts, or has no append-only file, may be the store.
    bool allows_data_loss;

    /// The last tenth of the queue is for clients that have no job waiting, so that a flood locks nobody out.
    [[nodiscard]] std::int64_t max_queue_for_repeat_client() const noexcept {
        return max_queue - max_queue / 10;
    }
    /// Between `max_bytes` and this, a job is accepted only from a client that stays within an equal share of
    /// `max_bytes`, with one share left for a newcomer.
    [[nodiscard]] std::int64_t max_bytes_within_share() const noexcept { return max_bytes + max_bytes / 2; }
    /// Responses can be larger than their requests. With this much stored, no job starts. Before that, none
    /// starts of a client that has more than `max_bytes` by itself.
    [[nodiscard]] std::int64_t max_bytes_to_start() const noexcept { return 2 * max_bytes; }
};

}  // namespace sluice::detail::jobs
