#include "upstream/upstream_settings.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include <sluice/text/detail/syntax.hpp>

#include "upstream/client/client_session.hpp"

namespace sluice::detail {

namespace {

http_url read_base_url(const options& section, std::string_view key, const std::string& text) {
    if (text.empty()) {
        return {};
    }
    try {
        http_url url = parse_url(trim(text));
        url.path.erase(url.path.find_last_not_of('/') + 1);
        return url;
    } catch (const std::invalid_argument& mistake) {
        section.reject(key, mistake.what());
        return {};
    }
}

/// Empty if the key names no file.
std::string read_pem_file(const options& section, std::string_view key, std::string_view fallback,
                          std::string_view label) {
    const std::string path = section.path(key, fallback);
    if (path.empty()) {
        return {};
    }
    const std::ifstream file{path};
    std::ostringstream text;
    text << file.rdbuf();
    if (!file) {
        section.reject(key, "cannot read " + path);
    } else if (text.view().find(std::string{label} + "-----") == std::string_view::npos) {
        section.reject(key, path + " has no " + std::string{label} + " in PEM form");
    }
    return std::move(text).str();
}

std::optional<proxy_url> read_proxy(const options& section) {
    const std::string text = section.secret("proxy", std::string{});
    try {
        return text.empty() ? std::nullopt : std::optional{parse_proxy_url(trim(text))};
    } catch (const std::invalid_argument&) {
        section.reject(
            "proxy",
            "it must be a URL such as http://proxy:3128 or socks5h://proxy:1080, with any user and "
            "password percent-encoded");
        return std::nullopt;
    }
}

void load_tls_for(const options& section, std::string_view key, const tls_client& tls) {
    try {
        tls.load();
    } catch (const tls_failure& failure) {
        section.reject(key, failure.what());
    }
}

void read_tls(const options& section, std::string_view url_key, connection_settings& into) {
    const options tls = section.section("tls");
    const std::string certificate = tls.path("certificate", "");
    const tls_client_settings files{tls.path("ca_file", ""), certificate, tls.path("key", certificate)};
    into.pem = read_pem_file(tls, "ca_file", "", "CERTIFICATE") +
               read_pem_file(tls, "certificate", "", "CERTIFICATE") +
               read_pem_file(tls, "key", certificate, "PRIVATE KEY");
    into.tls = make_tls_client(files);
    if (certificate.empty() && !files.key.empty()) {
        tls.reject("key", "it needs a certificate beside it");
    } else if (into.url.is_secure) {
        const auto without_certificate = files.ca_file.empty() ? url_key : "tls.ca_file";
        load_tls_for(section, certificate.empty() ? without_certificate : "tls.certificate", *into.tls);
    } else if (!into.url.origin.empty() && !into.pem.empty()) {
        section.reject(url_key, "it must begin with https://, as the section has TLS settings");
    }
}

}  // namespace

connection_settings read_connection(const options& section, std::string_view key, const std::string& url) {
    const std::vector<std::string> versions{"auto", "1.1", "2"};  // In the order of `http_version`.
    const std::string version = section.choose("http_version", "auto", versions);
    connection_settings read{
        .url = read_base_url(section, key, url),
        .version = static_cast<http_version>(std::ranges::find(versions, version) - versions.begin()),
        .proxy = read_proxy(section)};
    read_tls(section, key, read);
    if (read.version == http_version::http2 && !client_has_http2()) {
        section.reject("http_version", "sluice was built without HTTP/2 (SLUICE_WITH_NGHTTP2)");
    }
    if (read.proxy && !read.url.socket_path.empty()) {
        section.reject("proxy", "a Unix socket cannot be reached through a proxy");
    } else if (read.proxy && read.proxy->kind == proxy_url::protocol::https) {
        read.proxy_tls = make_tls_client({});
        load_tls_for(section, "proxy", *read.proxy_tls);
    }
    return read;
}

text_pairs read_field_lines(const options& section, std::string_view key) {
    text_pairs fields;
    for (const std::string& line :
         section.secret<std::vector<std::string>>(key, std::vector<std::string>{})) {
        std::string_view value = line;
        const std::string_view name = trim(cut(value, ':'));
        if (line.find(':') == std::string::npos || !is_token(name) || !is_field_value(value)) {
            section.reject(key, R"(each must have the form "Name: value")");
            return {};
        }
        fields.emplace_back(name, trim(value));
    }
    return fields;
}

upstream_settings read_upstream_settings(const options& section, std::string_view default_url) {
    const upstream_settings usual;
    const std::string url = section.get("url", default_url);
    if (url.empty()) {
        section.reject("url", "it must be given, as in \"http://prices:8080\"");
    }
    return {.connection = read_connection(section, "url", url),
            .fields = read_field_lines(section, "headers"),
            .timeout = section.get("timeout_ms", usual.timeout, std::chrono::milliseconds{1}),
            .max_connections = section.get("max_connections", usual.max_connections, 1, 65'535),
            .max_queue = section.get("max_queue", usual.max_queue),
            .max_response_bytes = section.get("max_response_bytes", usual.max_response_bytes),
            .retries = section.get("retries", usual.retries, 0, 10)};
}

}  // namespace sluice::detail
