#include "runtime/server_config.hpp"

#include <sluice/threadpool/cpus.hpp>

#include "transport/poller.hpp"

namespace sluice::detail {
namespace {

using std::chrono::milliseconds;

milliseconds read_time(const options& settings, std::string_view key, milliseconds fallback,
                       milliseconds::rep least) {
    constexpr milliseconds longest = std::chrono::days{365};
    return milliseconds{settings.get(key, fallback.count(), least, longest.count())};
}

limits read_limits(const options& section) {
    const limits usual;
    return {
        .header_bytes = section.get("header_bytes", usual.header_bytes, 64, std::size_t{1} << 30U),
        .header_count = section.get("header_count", usual.header_count, 1, std::size_t{1} << 20U),
        .body_bytes = section.get("body_bytes", usual.body_bytes),
        .header_timeout = read_time(section, "header_timeout_ms", usual.header_timeout, 1),
        .body_timeout = read_time(section, "body_timeout_ms", usual.body_timeout, 1),
        .idle_timeout = read_time(section, "idle_timeout_ms", usual.idle_timeout, 1),
    };
}

}  // namespace

server_config::server_config(const options& settings)
    : address{settings.get("server.address", "127.0.0.1")},
      port{settings.get("server.port", std::uint16_t{8080})},
      io_threads{settings.get("server.io_threads", threadpool::available_parallelism(), 1, 1024)},
      transport{settings.choose("server.transport", transport_names().front(), transport_names())},
      drain_grace{read_time(settings, "server.drain_grace_ms", std::chrono::seconds{25}, 0)},
      log_level{settings.choose("log.level", "info", {"debug", "info", "warn", "error", "off"})},
      bounds{read_limits(settings.section("limits"))} {}

}  // namespace sluice::detail
