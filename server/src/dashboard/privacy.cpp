#include "dashboard/privacy.hpp"

#include <algorithm>

#include <sluice/server/problem.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

std::string lowered(std::string_view text) {
    std::string result{text};
    std::ranges::transform(result, result.begin(), to_lower);
    return result;
}

bool is_loopback(const std::optional<ip_address>& address) {
    return address && (address->is_v4() ? address->bytes[12] == 127 : address == ip_address::parse("::1"));
}

/// Any other name may have been pointed at this machine by somebody else's DNS.
bool is_local_host(std::string_view authority) {
    const std::string host = lowered(host_and_port_text{authority}.host);
    return host == "localhost" || host.ends_with(".localhost") || is_loopback(ip_address::parse(host));
}

bool is_forwarding_field(const field& given) {
    const std::string name = lowered(given.name);
    return name.find("forwarded") != std::string::npos || name.ends_with("-ip") ||
           name.starts_with("x-envoy-") || name == "via";
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [plain = lowered(text)](std::string_view word) {
        return plain.find(word) != std::string::npos;
    });
}

/// `name` is the section's and the key's together.
bool is_likely_secret(std::string_view name, std::string_view value) {
    if (value.empty() || value == R"("")") {
        return false;
    }
    if (mentions(name, {"pass", "pwd", "secret"})) {
        return value != "true" && value != "false";
    }
    // An @ or an = is how URLs and connection strings carry credentials.
    return mentions(value, {"\"", "'"}) &&
           (mentions(name, {"token", "key", "credential", "salt", "hash", "dsn", "cookie", "auth", "header",
                            "webhook", "private"}) ||
            mentions(value, {"@", "=", "bearer "}));
}

}  // namespace

void require_local_client(const request& req) {
    const request_data& data = request_data::of(req);
    const std::string_view host = req.header("Host").value_or("");
    const std::optional<std::string_view> origin = req.header("Origin");
    // By default nginx adds no forwarding field and names the server's own address, but it speaks HTTP/1.0.
    const response_encoder* const protocol = exchange::of(data.context).encoder();
    const bool is_forwarded = data.peer->is_proxied ||
                              std::ranges::any_of(req.headers(), is_forwarding_field) || !protocol ||
                              protocol->speaks_http_1_0();
    if (!is_loopback(data.peer->address) || !is_local_host(host) || is_forwarded ||
        (origin && !origin->ends_with("//" + std::string{host}))) {
        throw problem{status::forbidden,
                      "the dashboard answers only direct requests from its own machine, unless "
                      "serve_dashboard is given middleware that authenticates"};
    }
}

std::string without_likely_secrets(std::string_view toml) {
    std::string shown;
    std::string section;
    while (!toml.empty()) {
        const std::string_view line = cut(toml, '\n');
        const std::size_t equals = line.find(" = ");
        const std::string key{line.substr(0, equals)};
        const std::string_view value = equals == std::string_view::npos ? "" : line.substr(equals + 3);
        if (line.starts_with('[')) {
            section = line;
        }
        const bool is_hidden = !line.starts_with('#') && is_likely_secret(section + key, value);
        shown += is_hidden ? "# " + key + " = (secret)" : std::string{line};
        shown += '\n';
    }
    return shown;
}

}  // namespace sluice::detail
