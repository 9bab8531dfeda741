#include "runtime/server_config.hpp"

#include <algorithm>

#include <sluice/text/detail/syntax.hpp>
#include <sluice/threadpool/cpus.hpp>

#include "handlers/middleware/keyring.hpp"
#include "runtime/stderr_log.hpp"
#include "transport/transport_choice.hpp"

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> read_header_names(const options& section, std::string_view key) {
    std::vector<std::string> names = section.get(key, std::vector<std::string>{});
    for (const std::string& name : names) {
        if (!is_token(name)) {
            section.reject(key, "'" + name + "' cannot be the name of a header");
        }
    }
    return names;
}

limits read_limits(const options& section) {
    const limits usual;
    return {
        .header_bytes = section.get("header_bytes", usual.header_bytes, 64, std::size_t{1} << 30U),
        .header_count = section.get("header_count", usual.header_count, 1, std::size_t{1} << 20U),
        .body_bytes = section.get("body_bytes", usual.body_bytes),
        .body_memory_bytes = section.get("body_memory_bytes", usual.body_memory_bytes),
        .memory_bytes = section.get("memory_bytes", usual.memory_bytes),
        .total_body_memory_bytes = section.get("total_body_memory_bytes", usual.total_body_memory_bytes),
        .total_body_file_bytes = section.get("total_body_file_bytes", usual.total_body_file_bytes),
        .total_unread_bytes = section.get("total_unread_bytes", usual.total_unread_bytes),
        .total_unsent_bytes = section.get("total_unsent_bytes", usual.total_unsent_bytes, 1, SIZE_MAX),
        .total_message_bytes = section.get("total_message_bytes", usual.total_message_bytes, 1, SIZE_MAX),
        .total_cache_bytes = section.get("total_cache_bytes", usual.total_cache_bytes),
        .connections = section.get("connections", usual.connections, 0, UINT32_MAX),
        .connections_per_client = section.get("connections_per_client", usual.connections_per_client),
        .json_depth = section.get("json_depth", usual.json_depth, 1, 1000),
        .form_parts = section.get("form_parts", usual.form_parts, 1, SIZE_MAX),
        .route_in_flight = section.get("route_in_flight", usual.route_in_flight, 1, SIZE_MAX),
        .http2_streams = section.get("http2_streams", usual.http2_streams, 1, 65'536),
        .http2_resets = section.get("http2_resets", usual.http2_resets, 1, UINT32_MAX),
        .header_timeout = section.get("header_timeout_ms", usual.header_timeout, 1ms),
        .body_timeout = section.get("body_timeout_ms", usual.body_timeout, 1ms),
        .idle_timeout = section.get("idle_timeout_ms", usual.idle_timeout, 1ms),
        .decode_bodies = section.get("decode_bodies", usual.decode_bodies),
        .caller_deadlines = section.get("caller_deadlines", usual.caller_deadlines),
        .deadline_headers = read_header_names(section, "deadline_headers"),
        .refusals_per_second = section.get("refusals_per_second", usual.refusals_per_second),
    };
}

}  // namespace

server_config::server_config(const options& settings, bool hosted, const async::logger& log)
    : listeners{read_listeners(settings)},
      io_threads{
          settings.get("server.io_threads", hosted ? 0 : threadpool::available_parallelism(), 0, 1024)},
      has_chosen_one_thread{io_threads == 0 || (io_threads == 1 && settings.contains("server.io_threads"))},
      transport{settings.choose("server.transport", "auto", transport_names())},
      drain_delay{settings.get("server.drain_delay_ms", 0ms)},
      drain_grace{settings.get("server.drain_grace_ms", 25'000ms)},
      raises_descriptor_limit{settings.get("server.raise_descriptor_limit", true)},
      trims_memory{settings.get("server.trim_memory", true)},
      dashboard_token{settings.secret("server.dashboard_token", std::string{})},
      log_level{settings.choose("log.level", "info", {"debug", "info", "warn", "error", "off"})},
      bounds{read_limits(settings.section("limits"))},
      tracing{settings.section("tracing"), log} {
    std::ignore = read_log_format(settings);  // The log was made before the settings could be checked.
    if (dashboard_token.size() > keyring::max_secret_bytes ||
        !std::ranges::all_of(dashboard_token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
        settings.reject("server.dashboard_token", "expected up to 1024 ASCII characters, with no space");
    }
    if (const std::string_view objection = objection_to_io_uring(io_threads);
        transport == "io_uring" && !objection.empty()) {
        settings.reject("server.transport", "cannot be io_uring: " + std::string{objection});
    }
}

}  // namespace sluice::detail
