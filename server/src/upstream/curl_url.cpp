#include <algorithm>

#include <curl/curl.h>
#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

#include "upstream/network.hpp"

namespace sluice::detail {

namespace {

class parsed_url {
public:
    /// A relative one starts at the URL that was set before.
    [[nodiscard]] CURLUcode set(const std::string& text, unsigned flags) const noexcept {
        return curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(), flags);
    }

    /// Empty if there is none.
    [[nodiscard]] std::string part(CURLUPart which, unsigned flags = 0) const {
        char* text = nullptr;
        curl_url_get(handle_.get(), which, &text, flags);
        const std::unique_ptr<char, decltype(&curl_free)> owned{text, curl_free};
        return text ? text : "";
    }

    [[nodiscard]] http_url as_http() const {
        const std::string scheme = part(CURLUPART_SCHEME);
        if (scheme != "http" && scheme != "https") {
            throw std::invalid_argument{"it must begin with http:// or https://"};
        }
        if (!(part(CURLUPART_USER) + part(CURLUPART_PASSWORD)).empty()) {
            throw std::invalid_argument{
                R"(it cannot have a user or a password. Put "Authorization: ..." into `headers`, which is secret)"};
        }
        std::string host = part(CURLUPART_HOST);
        std::ranges::transform(host, host.begin(), to_lower);
        const int port = std::stoi(part(CURLUPART_PORT, CURLU_DEFAULT_PORT));
        const std::string query = part(CURLUPART_QUERY);
        return {.origin = fmt::format("{}://{}:{}", scheme, host, port),
                .host = host,
                .port = port,
                .target = part(CURLUPART_PATH) + (query.empty() ? "" : "?") + query};
    }

private:
    std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> handle_{curl_url(), curl_url_cleanup};
};

void require_parsed(CURLUcode result) {
    if (result == CURLUE_BAD_SCHEME || result == CURLUE_UNSUPPORTED_SCHEME) {
        throw std::invalid_argument{"it must begin with http:// or https://"};
    }
    if (result != CURLUE_OK) {
        throw std::invalid_argument{fmt::format("it is no URL: {}", curl_url_strerror(result))};
    }
}

}  // namespace

http_url parse_url(const std::string& text) {
    const parsed_url url;
    require_parsed(url.set(text, 0));
    return url.as_http();
}

http_url resolve_url(const std::string& base, const std::string& reference) {
    const parsed_url url;
    require_parsed(url.set(base, 0));
    require_parsed(url.set(reference, 0));
    return url.as_http();
}

bool is_proxy_url(const std::string& text) {
    const parsed_url url;
    return url.set(text, CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME) == CURLUE_OK &&
           list_contains("http,https,socks4,socks4a,socks5,socks5h", url.part(CURLUPART_SCHEME));
}

}  // namespace sluice::detail
