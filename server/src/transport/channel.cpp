#include "transport/channel.hpp"

#include <fmt/format.h>

#include <sluice/server/http/response.hpp>

namespace sluice::detail {

void refuse_connection(channel& wire, close_cause cause, const std::string& reason) {
    const status code =
        cause == close_cause::proxy_header ? status::bad_request : status::service_unavailable;
    wire.log_close(cause, reason);
    if (!wire.peer.uses_tls) {
        const response answer{problem{code, reason}};
        wire.output().append(fmt::format(
            "HTTP/1.1 {} {}\r\nContent-Type: application/problem+json\r\nContent-Length: {}\r\n{}Connection: "
            "close\r\n\r\n{}",
            static_cast<int>(code), reason_phrase(code), answer.body().size(),
            code == status::service_unavailable ? "Retry-After: 1\r\nRefusal-Reason: connections\r\n" : "",
            answer.body()));
    }
    wire.finish();
}

}  // namespace sluice::detail
