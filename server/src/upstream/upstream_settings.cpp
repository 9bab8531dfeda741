#include "upstream/upstream_settings.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include <sluice/text/detail/syntax.hpp>

#include "upstream/network.hpp"

namespace sluice::detail {

namespace {

http_url read_base_url(const options& section, std::string_view key, const std::string& text) {
    if (text.empty()) {
        return {};
    }
    try {
        http_url url = parse_url(std::string{trim(text)});
        if (url.target.find('?') != std::string::npos) {
            throw std::invalid_argument{"it cannot have a query"};
        }
        url.target.erase(url.target.find_last_not_of('/') + 1);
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

}  // namespace

connection_settings read_connection(const options& section, std::string_view key, const std::string& url) {
    const options tls = section.section("tls");
    const std::vector<std::string> versions{"auto", "1.1", "2"};  // In the order of `http_version`.
    const std::string version = section.choose("http_version", "auto", versions);
    connection_settings read{
        .url = read_base_url(section, key, url),
        .version = static_cast<http_version>(std::ranges::find(versions, version) - versions.begin()),
        .proxy = section.secret("proxy", std::string{}),
        .ca_path = tls.path("ca_file", ""),
        .ca = read_pem_file(tls, "ca_file", "", "CERTIFICATE"),
        .certificate = read_pem_file(tls, "certificate", "", "CERTIFICATE"),
        .key = read_pem_file(tls, "key", tls.path("certificate", ""), "PRIVATE KEY")};
    if (read.certificate.empty() && !read.key.empty()) {
        tls.reject("key", "it needs a certificate beside it");
    }
    if (!read.url.origin.empty() && !read.url.is_secure() && !(read.ca + read.certificate).empty()) {
        section.reject(key, "it must begin with https://, as the section has TLS settings");
    }
    if (!read.proxy.empty() && !is_proxy_url(read.proxy)) {
        section.reject("proxy", "it must be a URL such as http://proxy:3128 or socks5h://proxy:1080");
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
