#include <algorithm>

#include <sluice/server/typed/result.hpp>
#include <sluice/server/websocket/websocket.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/field_lists.hpp"
#include "http/request_data.hpp"
#include "http/response_access.hpp"
#include "plumbing/base64.hpp"
#include "plumbing/sha1.hpp"
#include "protocols/websocket/websocket_tunnel.hpp"

namespace sluice::detail {
namespace {

bool asks_for_websocket(const request& req) {
    return request_data::of(req).may_upgrade && req.method() == "GET" &&
           list_contains(combined_value(req.headers(), "Upgrade"), "websocket");
}

/// Sixteen bytes in Base64.
bool is_websocket_key(std::string_view key) {
    static constexpr alphanumeric_and base64_letters{"+/"};
    return key.size() == 24 && key.ends_with("==") && base64_letters.has_all(key.substr(0, 22));
}

/// The value of Sec-WebSocket-Accept (RFC 6455, section 4.2.2).
std::string proof_for(std::string_view key) {
    return encode_base64(sha1_of(std::string{key} + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

/// Browsers send cookies with a handshake from any site's page, and CORS does not apply to it.
bool origin_may_connect(const request& req, const std::vector<std::string>& allowed) {
    const auto matches = [origin = req.header("Origin")](std::string_view each) {
        return each == "*" || (origin && equals_ignoring_case(each, *origin));
    };
    return !is_from_another_site(req) || std::ranges::any_of(allowed, matches);
}

std::optional<response> refusal_of_handshake(const request& req, const websocket_options& options) {
    if (!asks_for_websocket(req)) {
        return problem{status::bad_request, "this route takes only a WebSocket handshake, over HTTP/1.1"};
    }
    if (req.header("Sec-WebSocket-Version") != "13") {
        return response{problem{status::upgrade_required, "Sec-WebSocket-Version must be 13"}}
            .set_header("Upgrade", "websocket")
            .set_header("Sec-WebSocket-Version", "13");
    }
    if (!is_websocket_key(req.header("Sec-WebSocket-Key").value_or(""))) {
        return problem{status::bad_request, "Sec-WebSocket-Key must be 16 bytes in Base64"};
    }
    if (!origin_may_connect(req, options.origins)) {
        return problem{status::forbidden, "pages of this origin may not connect (the WebSocket's origins)"};
    }
    return std::nullopt;
}

std::string choose_subprotocol(const request& req, const std::vector<std::string>& preferred) {
    const std::string offered = combined_value(req.headers(), "Sec-WebSocket-Protocol");
    for (const std::string& name : preferred) {
        for (std::string_view rest = offered; !rest.empty();) {
            if (trim(cut(rest, ',')) == name) {
                return name;
            }
        }
    }
    return {};
}

}  // namespace
}  // namespace sluice::detail

namespace sluice {

websocket::websocket(handler talk) noexcept : handler_{std::move(talk)} {}

websocket::websocket(websocket_options options, handler talk) noexcept
    : options_{std::move(options)}, handler_{std::move(talk)} {}

response websocket::to_response(const request& req) {
    if (std::optional<response> refusal = detail::refusal_of_handshake(req, options_)) {
        return std::move(*refusal);
    }
    response answer;
    answer.set_header("Upgrade", "websocket");
    answer.set_header("Sec-WebSocket-Accept", detail::proof_for(*req.header("Sec-WebSocket-Key")));
    const std::optional<detail::deflate_terms> compression = detail::accept_deflate_offer(
        options_.compress ? detail::combined_value(req.headers(), "Sec-WebSocket-Extensions") : "");
    if (compression) {
        answer.set_header("Sec-WebSocket-Extensions", compression->answer);
    }
    std::string subprotocol = detail::choose_subprotocol(req, options_.subprotocols);
    if (!subprotocol.empty()) {
        answer.set_header("Sec-WebSocket-Protocol", subprotocol);
    }
    detail::response_access::code(answer) = status::switching_protocols;
    detail::body_source::upgrade upgrade{std::make_shared<detail::websocket_tunnel>(
        options_, std::move(subprotocol), compression, std::move(handler_))};
    detail::response_access::source(answer) =
        std::make_shared<detail::body_source>(detail::body_source{std::move(upgrade)});
    return answer;
}

void websocket::describe(route_description& route) {
    route.needs.local_only_reason =
        "it answers with a WebSocket, which cannot travel from a worker process. Await its heavy work as "
        "steps";
    route.answers[status::switching_protocols];
}

}  // namespace sluice
