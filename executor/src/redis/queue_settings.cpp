#include "redis/queue_settings.hpp"

#include <charconv>

#include <fmt/format.h>

#include <sluice/io/detail/entropy.hpp>
#include <sluice/settings/detail/nearest.hpp>
#include <sluice/text/detail/url.hpp>

#include "redis/connection.hpp"

namespace sluice::detail::redis {
namespace {

using namespace std::chrono_literals;

template <class Number>
bool read_number(std::string_view text, Number& number) {
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    return error == std::errc{} && stop == end;
}

std::optional<server_address> parse_url(std::string_view text) {
    const std::string scheme = fold_name(text.substr(0, text.find("://")));
    server_address server{.secure = scheme == "rediss"};
    if ((scheme != "redis" && !server.secure) || scheme.size() == text.size()) {
        return std::nullopt;
    }
    text.remove_prefix(scheme.size() + 3);
    // The last @, as passwords are often pasted in without escapes. One name alone is a password, as to
    // redis-cli.
    if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
        const std::string_view login = text.substr(0, at);
        const std::size_t colon = login.find(':');
        server.user = colon == std::string_view::npos ? "" : percent_decode(login.substr(0, colon));
        server.password = percent_decode(login.substr(colon + 1));
        text.remove_prefix(at + 1);
    }
    const std::string_view authority = text.substr(0, text.find('/'));
    const auto [host, port] = host_and_port_text{authority};
    server.host = host;
    server.database = text.substr(std::min(authority.size() + 1, text.size()));
    unsigned database = 0;
    const bool valid = !server.host.empty() && text.find('?') == std::string_view::npos &&
                       (!port || read_number(*port, server.port)) &&
                       (server.database.empty() || read_number(server.database, database));
    return valid ? std::optional{server} : std::nullopt;
}

server_address read_url(const options& settings, std::string_view key) {
    const std::optional<server_address> server =
        parse_url(trim_blanks(settings.get(key, "redis://127.0.0.1:6379")));
    if (!server) {
        settings.reject(key,
                        "expected the form HOST:PORT/DATABASE after redis:// or, for TLS, rediss://; "
                        "USER:PASSWORD and an at sign may come before the host");
    } else if (server->secure && !connection::has_tls()) {
        settings.reject(key, "sluice was built with a hiredis that has no TLS (SLUICE_WITH_HIREDIS_SSL)");
    }
    return server.value_or(server_address{});
}

}  // namespace

server_settings read_server_settings(const options& section, std::string_view url_key,
                                     std::string_view user) {
    return {read_url(section, url_key), section.path("ca_file", ""),
            fmt::format("{}:{}:", section.get("prefix", "sluice"), user)};
}

queue_settings::queue_settings(const backend_setup& setup)
    : server_settings{read_server_settings(as_own(setup.settings), "url",
                                           fmt::format("{}:v{}", setup.executor, job_format_version))},
      executor{setup.executor},
      log{setup.log},
      threads{setup.threads},
      lease{as_own(setup.settings).get("lease_ms", 5000ms, 200ms)},
      max_attempts{as_own(setup.settings).get("max_attempts", 2, 1, 100)},
      max_job_bytes{
          as_own(setup.settings).get("max_job_bytes", std::size_t{32} << 20U, 1024, std::size_t{500} << 20U)},
      fallback{as_own(setup.settings).get("fallback", "")} {}

std::string unique_name() {
    return fmt::format("{:016x}", random_bits());
}

}  // namespace sluice::detail::redis
