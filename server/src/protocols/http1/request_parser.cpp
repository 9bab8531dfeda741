#include "protocols/http1/request_parser.hpp"

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

#include "http/method.hpp"
#include "http/proxy_preamble.hpp"
#include "http/target.hpp"
#include "plumbing/scan.hpp"
#include "protocols/http1/head_scanner.hpp"

namespace sluice::detail {
namespace {

#if LLHTTP_VERSION_MAJOR != 8 || !LLHTTP_STRICT_MODE
static_assert(LLHTTP_VERSION_MAJOR * 10'000 + LLHTTP_VERSION_MINOR * 100 + LLHTTP_VERSION_PATCH >= 9'02'01,
              "llhttp misframes requests before version 9.2.1, unless it is version 8 in strict mode");
#endif

constexpr bool is_ascii(char letter) noexcept {
    return static_cast<unsigned char>(letter) < 0x80;
}

/// llhttp 8 accepts a value that begins on the next line, and does not report the fold.
bool is_folded_after_colon(const field& parsed) noexcept {
    const char* const colon = parsed.name.data() + parsed.name.size();
    return !parsed.value.empty() && parsed.value.data() - colon > 2 &&
           std::find(colon, parsed.value.data(), '\n') != parsed.value.data();
}

/// Extends `view` by the next piece that llhttp reports. False if the piece is not contiguous with `view`.
bool extend(std::string_view& view, const char* at, std::size_t length) noexcept {
    if (!view.empty() && view.data() + view.size() != at) {
        return false;
    }
    view = {at - view.size(), view.size() + length};
    return true;
}

}  // namespace

// No exception may pass through llhttp, which is C.
struct request_parser::callbacks {
    static request_parser& of(llhttp_t* parser) noexcept {
        return *static_cast<request_parser*>(parser->data);
    }

    static int on_target(llhttp_t* parser, const char* at, std::size_t length) noexcept {
        extend(of(parser).request_->target_text, at, length);
        return HPE_OK;
    }

    static int on_name(llhttp_t* parser, const char* at, std::size_t length) noexcept try {
        request_parser& self = of(parser);
        std::vector<field>& fields = self.request_->fields;
        if (!fields.empty() && !fields.back().name.empty() && extend(fields.back().name, at, length)) {
            return HPE_OK;
        }
        if (fields.size() == self.limits_->header_count) {
            self.refuse(status::header_fields_too_large,
                        fmt::format("the request has more than {} header fields (limits.header_count)",
                                    fields.size()));
            return HPE_USER;
        }
        fields.emplace_back().name = {at, length};
        return HPE_OK;
    } catch (...) {
        return HPE_INTERNAL;
    }

    static int on_value(llhttp_t* parser, const char* at, std::size_t length) noexcept {
        std::vector<field>& fields = of(parser).request_->fields;
        if (fields.empty() || !extend(fields.back().value, at, length)) {
            llhttp_set_error_reason(parser, "A field value is folded over several lines");
            return HPE_USER;
        }
        return HPE_OK;
    }

    static int on_data(llhttp_t* parser, const char* at, std::size_t length) noexcept try {
        request_parser& self = of(parser);
        if (!self.count_framing_until(at)) {
            return HPE_USER;
        }
        self.framing_start_ = at + length;
        self.framing_bytes_ = length > 0 ? 0 : self.framing_bytes_;
        self.sink_->on_body({at, length});
        return HPE_OK;
    } catch (...) {
        return HPE_INTERNAL;
    }

    static int pause(llhttp_t*) noexcept { return HPE_PAUSED; }

    static constexpr llhttp_settings_t for_head = [] {
        llhttp_settings_t settings{};
        settings.on_url = on_target;
        settings.on_header_field = on_name;
        settings.on_header_value = on_value;
        settings.on_headers_complete = pause;
        return settings;
    }();

    // No field callbacks are set, so trailers are dropped.
    static constexpr llhttp_settings_t for_body = [] {
        llhttp_settings_t settings{};
        settings.on_body = on_data;
        settings.on_message_complete = pause;
        return settings;
    }();
};

request_parser::request_parser(const limits& bounds) noexcept : limits_{&bounds} {
    llhttp_init(&fresh_, HTTP_REQUEST, &callbacks::for_head);
    fresh_.data = this;
}

void request_parser::start(request_data& into) noexcept {
    request_ = &into;
    escaping_ = false;
    framing_bytes_ = 0;
    failure_.reset();
}

request_parser::progress request_parser::parse_head(std::string_view& input) {
    if (!request_->head.empty() || !scan_usual_head(input, *limits_, *request_)) {
        return parse_any_head(input);
    }
    framing_ = {};
    return check_target_and_fields(false);
}

request_parser::progress request_parser::parse_any_head(std::string_view& input) {
    if (request_->head.empty()) {
        parser_ = fresh_;
    }
    llhttp_errno_t result = escaping_ ? feed_head_escaping(input) : feed_head(input);
    if (result == HPE_INVALID_URL && !input.empty() && !is_ascii(input.front())) {
        result = restart_escaping(input);
    }
    if (result == HPE_PAUSED) {
        return check_head();
    }
    if (result != HPE_OK) {
        const bool is_proxied =
            looks_like_proxy_preamble(std::string{request_->head.substr(0, 12)}.append(input.substr(0, 12)));
        return is_proxied ? refuse(status::bad_request, std::string{unexpected_proxy_preamble})
                          : refuse(result);
    }
    if (request_->head.size() == limits_->header_bytes) {
        return refuse_oversized_head();
    }
    request_->keep_head();
    return progress::incomplete;
}

request_parser::progress request_parser::parse_body(std::string_view& input, body_sink& sink) {
    if (llhttp_get_errno(&parser_) == HPE_PAUSED) {
        parser_.settings = const_cast<llhttp_settings_t*>(&callbacks::for_body);
        llhttp_resume(&parser_);
    }
    sink_ = &sink;
    framing_start_ = input.data();
    const llhttp_errno_t result = execute(input);
    if (!count_framing_until(input.data())) {
        return refuse(
            status::bad_request,
            fmt::format("chunk extensions or trailers are longer than {} bytes (limits.header_bytes)",
                        limits_->header_bytes));
    }
    if (result == HPE_OK) {
        return progress::incomplete;
    }
    return result == HPE_PAUSED ? progress::complete : refuse(result);
}

llhttp_errno_t request_parser::execute(std::string_view& input) noexcept {
    const llhttp_errno_t result = llhttp_execute(&parser_, input.data(), input.size());
    input.remove_prefix(result == HPE_OK ? input.size()
                                         : static_cast<std::size_t>(parser_.error_pos - input.data()));
    return result;
}

/// Keeps the head contiguous, so that a name or value that is split across reads is still one view.
llhttp_errno_t request_parser::feed_head(std::string_view& input) {
    std::string_view& head = request_->head;
    const std::size_t before = head.size();
    std::string_view piece = input.substr(0, limits_->header_bytes - before);
    if (before == 0) {
        head = piece;
    } else {
        request_->keep_head(piece);
        piece = head.substr(before);
    }
    const llhttp_errno_t result = execute(piece);
    head.remove_suffix(piece.size());
    input.remove_prefix(head.size() - before);
    return result;
}

llhttp_errno_t request_parser::feed_head_escaping(std::string_view& input) {
    const std::string_view target = input.substr(0, input.find_first_of(" \r\n"));
    const std::string escaped = percent_encode(target, is_ascii);
    input.remove_prefix(target.size());
    escaping_ = input.empty();
    std::string_view unread = escaped;
    const llhttp_errno_t result = feed_head(unread);
    return result == HPE_OK ? feed_head(input) : result;
}

/// Parses the head again, with non-ASCII bytes of the target percent-encoded. curl sends raw UTF-8 there,
/// which strict llhttp refuses.
llhttp_errno_t request_parser::restart_escaping(std::string_view& input) {
    const std::string so_far{request_->head};
    request_->clear();
    start(*request_);
    parser_ = fresh_;
    std::string_view unread = so_far;
    const llhttp_errno_t result = feed_head(unread);  // The error may have been in the previous byte.
    request_->keep_head();
    return result == HPE_OK ? feed_head_escaping(input) : result;
}

request_parser::progress request_parser::check_head() {
    request_data& req = *request_;
    req.method_name = method_numbered(parser_.method);

    // llhttp reports RTSP/1.0 and ICE/1.0 as version 1.0, and a missing version as 0.9.
    const char* protocol = req.target_text.data() + req.target_text.size();
    while (*protocol == ' ') {
        ++protocol;
    }
    if (*protocol != 'H') {
        return refuse(status::bad_request, "the request line must end in HTTP/1.1 or HTTP/1.0");
    }
    if (parser_.http_major != 1) {
        return refuse(status::version_not_supported, "the request line must end in HTTP/1.1 or HTTP/1.0");
    }
    if (parser_.method == HTTP_CONNECT) {
        return refuse(status::not_implemented, "this server is not a proxy");
    }
    framing_ = {.is_1_0 = parser_.http_minor == 0, .content_length = parser_.content_length};
    return check_target_and_fields(parser_.upgrade != 0);
}

request_parser::progress request_parser::check_target_and_fields(bool asks_upgrade) {
    if (!split_target(*request_)) {
        return refuse(status::bad_request, "the request target must be a path or an absolute URL");
    }
    const progress checked = check_fields();
    request_->may_upgrade = asks_upgrade && !framing_.is_1_0 && !framing_.has_body();
    return checked;
}

request_parser::progress request_parser::check_fields() {
    const bool is_1_0 = framing_.is_1_0;
    bool asks_close = false;
    bool asks_keep_alive = false;
    bool has_host = false;
    for (auto& [name, value] : request_->fields) {
        value = trim(value);
        if (name.empty() || is_folded_after_colon({name, value})) {
            return refuse(status::bad_request,
                          "a header field has no name, or its value is on the next line");
        }
        if (is_named(name, "host")) {
            if (std::exchange(has_host, true) || !check_host(value)) {
                return refuse(status::bad_request, "the request must have one valid Host field");
            }
        } else if (is_named(name, "connection")) {
            asks_close = asks_close || list_contains(value, "close");
            asks_keep_alive = asks_keep_alive || list_contains(value, "keep-alive");
        } else if (is_named(name, "transfer-encoding")) {
            if (std::exchange(framing_.chunked, true) || is_1_0 || !equals_ignoring_case(value, "chunked") ||
                (parser_.flags & F_CHUNKED) == 0) {
                return refuse(status::bad_request,
                              "Transfer-Encoding can only be 'chunked', and only in HTTP/1.1");
            }
        } else if (is_named(name, "expect")) {
            framing_.expects_continue = !is_1_0 && list_contains(value, "100-continue");
        }
    }
    if (!has_host && !is_1_0) {
        return refuse(status::bad_request, "the request must have one valid Host field");
    }
    framing_.keep_alive = !asks_close && (!is_1_0 || asks_keep_alive);
    return progress::complete;
}

bool request_parser::check_host(std::string_view host) {
    if (same_text(host, last_host_)) {
        return true;
    }
    const bool valid = is_host(host);
    if (valid && host.size() < 256) {
        last_host_ = host;
    }
    return valid;
}

request_parser::progress request_parser::refuse_oversized_head() {
    const bool in_request_line = request_->head.find('\n') == std::string_view::npos;
    return refuse(
        in_request_line ? status::uri_too_long : status::header_fields_too_large,
        fmt::format("the request line and header fields are longer than {} bytes (limits.header_bytes)",
                    limits_->header_bytes));
}

request_parser::progress request_parser::refuse(llhttp_errno_t error) {
    if (failure_) {
        return progress::failed;
    }
    if (error == HPE_INTERNAL) {
        return refuse(status::internal_server_error, {});
    }
    if (error == HPE_INVALID_METHOD &&
        token_letters.has(request_->head.empty() ? *parser_.error_pos : request_->head.front()) &&
        (*parser_.error_pos == ' ' || token_letters.has(*parser_.error_pos))) {
        return refuse(status::not_implemented, "the server does not know the request's method");
    }
    return refuse(status::bad_request, fmt::format("the request is malformed: {}", parser_.reason));
}

request_parser::progress request_parser::refuse(status code, const std::string& detail) {
    failure_.emplace(code, detail);
    return progress::failed;
}

/// llhttp does not limit the bytes between the data of two chunks.
bool request_parser::count_framing_until(const char* end) noexcept {
    if (end > framing_start_) {
        framing_bytes_ += static_cast<std::size_t>(end - std::exchange(framing_start_, end));
    }
    return framing_bytes_ <= limits_->header_bytes;
}

}  // namespace sluice::detail
