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

received_head::received_head(const answer_head& sent, bool answers_head)
    : head{static_cast<status>(sent.status)} {
    constexpr std::size_t room_for_middleware = 96;
    std::string& lines = response_access::field_lines(head);
    lines.reserve(sent.lines.size() + room_for_middleware);
    std::string_view unwanted;
    for (std::string_view rest = sent.lines; const std::optional<field> each = next_field(rest);) {
        if (equals_ignoring_case(each->name, "Content-Encoding")) {
            add_compressions(codings, each->value);
        } else if (equals_ignoring_case(each->name, "Connection")) {
            unwanted = is_one_of(each->value, {"keep-alive", "close"}) ? unwanted : sent.lines;
        } else if (!is_not_passed_on(each->name)) {
            response_access::names_server(head) |= equals_ignoring_case(each->name, "Server");
            lines.append(each->name.data(), rest.data());
        }
    }
    while (const std::optional<field> each = next_field(unwanted)) {
        for (std::string_view names = equals_ignoring_case(each->name, "Connection") ? each->value : "";
             !names.empty();) {
            head.remove_header(trim(cut(names, ',')));
        }
    }
    if (answers_head) {
        describe_absent_body(head, sent.length);
    }
    if (codings.empty()) {
        return;
    }
    // A range, and a length that comes without its body, count the compressed bytes.
    if (answers_head || head.code() == status::partial_content) {
        head.add_header("Content-Encoding", std::exchange(codings, {}));
    } else {
        head.remove_header("Content-Digest").remove_header("Repr-Digest").remove_header("Content-MD5");
    }
}

}  // namespace sluice::detail
