#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace sluice::detail {

/// The `[limits]` settings, with their defaults.
struct limits {
    std::size_t header_bytes = 65'536;
    std::size_t header_count = 256;
    std::uint64_t body_bytes = 16'777'216;
    std::size_t body_memory_bytes = 4'194'304;
    std::uint64_t memory_bytes = 0;  // Zero is a part of what the system allows.
    std::size_t total_body_memory_bytes = 268'435'456;
    std::uint64_t total_body_file_bytes = 17'179'869'184;
    std::size_t total_unread_bytes = 268'435'456;
    std::size_t total_unsent_bytes = 268'435'456;
    std::size_t total_message_bytes = 268'435'456;
    std::size_t total_cache_bytes = 67'108'864;
    std::size_t connections = 0;           // Zero is as many as there are descriptors for.
    std::size_t upstream_connections = 0;  // No setting: the sum of the upstreams' `max_connections`.
    std::size_t connections_per_client = 0;
    std::size_t json_depth = 128;
    std::size_t form_parts = 10'000;
    std::size_t route_in_flight = 65'536;
    std::uint32_t http2_streams = 128;
    std::uint32_t http2_resets = 500;
    std::chrono::milliseconds header_timeout{10'000};
    std::chrono::milliseconds body_timeout{30'000};
    std::chrono::milliseconds idle_timeout{75'000};
    bool decode_bodies = true;
    bool caller_deadlines = true;
    std::vector<std::string> deadline_headers{};
    std::uint32_t refusals_per_second = 2000;
};

}  // namespace sluice::detail
