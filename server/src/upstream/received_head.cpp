#include "upstream/received_head.hpp"

#include <sluice/text/detail/syntax.hpp>

#include "http/response_access.hpp"
#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

/// A browser would take `Alt-Svc` to be about this server.
bool is_not_passed_on(std::string_view name) noexcept {
    return is_hop_by_hop(name) ||
           is_one_of(name, {"Date", "Alt-Svc", "Proxy-Authenticate", "Proxy-Authentication-Info"});
}

/// Object stores send words such as "UTF-8" and "aws-chunked" too.
void add_compressions(std::string& codings, std::string_view list) {
    while (!list.empty()) {
        const std::string_view word = trim(cut(list, ','));
        if (is_one_of(word, {"gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress"})) {
            codings.append(codings.empty() ? "" : ",").append(word);
        }
    }
}

}  // namespace

std::string receive_head(response& head, const answer_head& sent, bool answers_head) {
    constexpr std::size_t usual_bytes = 256;
    response_access::field_lines(head).reserve(usual_bytes);
    head.set_status(static_cast<status>(sent.status));
    std::string codings;
    std::string named;
    for (const auto& [name, value] : sent.fields) {
        if (equals_ignoring_case(name, "Content-Encoding")) {
            add_compressions(codings, value);
        } else if (equals_ignoring_case(name, "Connection") && !is_one_of(value, {"keep-alive", "close"})) {
            named.append(value) += ',';
        } else if (!is_not_passed_on(name)) {
            add_valid_field(head, name, value);
        }
    }
    for (std::string_view rest = named; !rest.empty();) {
        head.remove_header(trim(cut(rest, ',')));
    }
    if (answers_head) {
        describe_absent_body(head, sent.length);
    }
    if (codings.empty()) {
        return codings;
    }
    // A range, and a length that comes without its body, count the compressed bytes.
    if (answers_head || head.code() == status::partial_content) {
        head.add_header("Content-Encoding", std::exchange(codings, {}));
    } else {
        head.remove_header("Content-Digest").remove_header("Repr-Digest").remove_header("Content-MD5");
    }
    return codings;
}

}  // namespace sluice::detail
