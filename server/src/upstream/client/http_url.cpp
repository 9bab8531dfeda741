#include <algorithm>
#include <array>
#include <stdexcept>

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>
#include <fmt/format.h>
#include <sys/un.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/server/detail/http_url.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

namespace sluice::detail {

namespace {

constexpr const char* wrong_scheme = "it must begin with http:// or https://, or with unix: for a socket";

/// People and servers leave bytes such as spaces unescaped. Each `%` is escaped too, so that nothing that
/// Boost.URL normalizes can change a path that is signed.
boost::urls::url read_reference(std::string_view text) {
    static constexpr alphanumeric_and url_letters{"-._~:/?@!$&'()*+,;="};
    const std::size_t slashes = text.find("//");
    const bool has_authority = slashes != std::string_view::npos && slashes == text.find_first_of("/?#");
    text = text.substr(0, text.find('#'));
    const std::string_view front = has_authority ? text.substr(0, text.find_first_of("/?", slashes + 2)) : "";
    const std::string escaped =
        std::string{front} +
        percent_encode(text.substr(front.size()), [](char letter) { return url_letters.has(letter); });
    const auto parsed = boost::urls::parse_uri_reference(escaped);
    if (!parsed) {
        throw std::invalid_argument{"it is no URL: its host or its port is malformed"};
    }
    return *parsed;
}

/// Undoes what `read_reference` has escaped, as far as a request line can have it.
std::string as_written(std::string_view escaped) {
    return percent_encode(percent_decode(escaped), [](char letter) { return letter > ' ' && letter <= '~'; });
}

std::uint16_t port_of(const boost::urls::url& url, std::uint16_t usual) {
    // Some versions of Boost.URL wrap a large port around, and take letters in a port for the path.
    const std::optional<std::uint16_t> port =
        url.port().empty() ? usual : from_text<std::uint16_t>(std::string{url.port()});
    if (url.host_address().empty() || !is_host(std::string{url.encoded_host()}) || port.value_or(0) == 0 ||
        (!url.encoded_path().empty() && url.encoded_path().front() != '/')) {
        throw std::invalid_argument{"it needs a host, and its port must be from 1 to 65535"};
    }
    return *port;
}

http_url as_http(const boost::urls::url& url) {
    const std::string scheme = lower_case(std::string{url.scheme()});
    if (scheme != "http" && scheme != "https") {
        throw std::invalid_argument{wrong_scheme};
    }
    if (url.has_userinfo()) {
        throw std::invalid_argument{
            R"(it cannot have a user or a password. Put "Authorization: ..." into `headers`, which is secret)"};
    }
    const std::uint16_t usual_port = scheme == "https" ? 443 : 80;
    const std::uint16_t port = port_of(url, usual_port);
    const std::string host = lower_case(std::string{url.encoded_host()});
    return {.is_secure = scheme == "https",
            .host = lower_case(url.host_address()),
            .port = port,
            .authority = port == usual_port ? host : fmt::format("{}:{}", host, port),
            .origin = fmt::format("{}://{}:{}", scheme, host, port),
            .path = as_written(std::string{url.encoded_path()}),
            .query = as_written(std::string{url.encoded_query()})};
}

/// `text` follows "unix:".
http_url parse_socket_url(std::string_view text) {
    text.remove_prefix(text.starts_with("//") ? 2 : 0);
    const std::string_view socket = text.substr(0, std::min(text.find(":/"), text.find_last_not_of(':') + 1));
    if (socket.empty() || socket.size() >= sizeof sockaddr_un::sun_path) {
        throw std::invalid_argument{"the path of a socket must have from 1 to 107 bytes"};
    }
    text.remove_prefix(std::min(socket.size() + 1, text.size()));
    http_url url = as_http(read_reference("http://localhost" + std::string{text}));
    url.socket_path = socket;
    return url;
}

}  // namespace

http_url parse_url(std::string_view text) {
    for (const std::string_view prefix : {"unix:", "http://unix:/"}) {  // The second is nginx's.
        if (text.starts_with(prefix)) {
            return parse_socket_url(text.substr(prefix.rfind(':') + 1));
        }
    }
    if (text.find("://") == std::string_view::npos) {
        throw std::invalid_argument{wrong_scheme};
    }
    return as_http(read_reference(text));
}

http_url resolve_url(std::string_view base, std::string_view reference) {
    boost::urls::url resolved;
    if (!boost::urls::resolve(read_reference(base), read_reference(reference), resolved)) {
        throw std::invalid_argument{wrong_scheme};
    }
    return as_http(resolved);
}

proxy_url parse_proxy_url(std::string_view text) {
    // In the order of `proxy_url::protocol`.
    constexpr auto schemes =
        std::to_array<std::string_view>({"http", "https", "socks4", "socks4a", "socks5", "socks5h"});
    const bool has_scheme = text.find("://") != std::string_view::npos;
    const boost::urls::url url = read_reference((has_scheme ? "" : "http://") + std::string{text});
    const auto* const scheme = std::ranges::find(schemes, lower_case(std::string{url.scheme()}));
    if (scheme == schemes.end() || url.user().size() > 255 || url.password().size() > 4096) {
        throw std::invalid_argument{"it is no URL of a proxy"};
    }
    return {.kind = static_cast<proxy_url::protocol>(scheme - schemes.begin()),
            .host = url.host_address(),
            .port = port_of(url, *scheme == "https" ? 443 : 1080),
            .user = url.user(),
            .password = url.password()};
}

}  // namespace sluice::detail
