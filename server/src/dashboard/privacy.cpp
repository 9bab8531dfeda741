#include "dashboard/privacy.hpp"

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

bool suggests_secret(std::string_view name) {
    constexpr std::array words{"pass", "pwd",  "secret", "token",  "key",          "credential",
                               "salt", "hash", "dsn",    "cookie", "authorization"};
    const std::string text = lowered(name);
    return std::ranges::any_of(words,
                               [&text](const char* word) { return text.find(word) != std::string::npos; });
}

}  // namespace

void require_local_client(const request& req) {
    const request_data& data = request_data::of(req);
    const std::string_view host = req.header("Host").value_or("");
    const std::optional<std::string_view> origin = req.header("Origin");
    // By default nginx adds no forwarding field and names the server's own address, but it speaks HTTP/1.0.
    const response_encoder* const protocol = exchange::of(data.context).encoder();
    const bool is_forwarded =
        std::ranges::any_of(req.headers(), is_forwarding_field) || !protocol || protocol->speaks_http_1_0();
    if (!is_loopback(data.peer->address) || !is_local_host(host) || is_forwarded ||
        (origin && !origin->ends_with("//" + std::string{host}))) {
        throw problem{status::forbidden,
                      "the dashboard answers only direct requests from its own machine, unless "
                      "serve_dashboard is given middleware that authenticates"};
    }
}

std::string without_likely_secrets(std::string_view toml) {
    std::string shown;
    bool is_in_secret_section = false;
    while (!toml.empty()) {
        const std::string_view line = cut(toml, '\n');
        const std::size_t equals = line.find(" = ");
        const std::string_view key = line.substr(0, equals);
        const std::string_view value = equals == std::string_view::npos ? "" : line.substr(equals + 3);
        is_in_secret_section = line.starts_with('[') ? suggests_secret(line) : is_in_secret_section;
        // An @ or an = is how URLs and connection strings carry credentials.
        const bool is_hidden = !line.starts_with('#') &&
                               value.find_first_of("\"'") != std::string_view::npos && value != R"("")" &&
                               (is_in_secret_section || suggests_secret(key) ||
                                value.find_first_of("@=") != std::string_view::npos);
        shown += is_hidden ? "# " + std::string{key} + " = (secret)" : std::string{line};
        shown += '\n';
    }
    return shown;
}

}  // namespace sluice::detail
