#include "protocols/http1/response_writer.hpp"

#include <charconv>
#include <cstring>

#include "http/response_access.hpp"

namespace sluice::detail {
namespace {

/// An upper bound on a head, not counting its Content-Type and the handler's fields.
constexpr std::size_t max_fixed_head_bytes = 256;

/// Writes without bounds checks, into a buffer that is known to be large enough.
struct head_cursor {
    char* at;

    head_cursor& operator<<(std::string_view text) noexcept {
        if (!text.empty()) {
            std::memcpy(at, text.data(), text.size());
            at += text.size();
        }
        return *this;
    }
    head_cursor& operator<<(std::uint64_t number) noexcept {
        at = std::to_chars(at, at + 20, number).ptr;
        return *this;
    }
};

}  // namespace

void write_response(output_queue& output, response&& answer, const response_framing& how) {
    const status code = answer.code();
    const bool has_length = code != status::no_content && code != status::not_modified;
    const std::string_view type = response_access::type(answer);
    const std::string_view fields = response_access::field_lines(answer);
    if (code == status::reset_content) [[unlikely]] {
        response_access::body(answer).clear();
    }

    byte_buffer& bytes = output.tail();
    head_cursor head{bytes.prepare(max_fixed_head_bytes + type.size() + fields.size())};
    if (code == status::ok) {
        head << "HTTP/1.1 200 OK\r\nDate: ";
    } else {
        head << "HTTP/1.1 " << static_cast<std::uint64_t>(code) << " " << reason_phrase(code) << "\r\nDate: ";
    }
    head << how.date->text() << "\r\n";
    if (!response_access::names_server(answer)) {
        head << "Server: sluice\r\n";
    }
    if (has_length && !type.empty()) {
        head << "Content-Type: " << type << "\r\n";
    }
    if (const body_source* const source = response_access::source(answer).get(); source && !source->length) {
        head << (how.for_1_0 ? "" : "Transfer-Encoding: chunked\r\n");
    } else if (has_length) {
        head << "Content-Length: " << (source ? *source->length : answer.body().size()) << "\r\n";
    }
    if (how.closes) {
        head << "Connection: close\r\n";
    } else if (how.for_1_0) {
        head << "Connection: keep-alive\r\n";
    }
    head << fields << "\r\n";
    bytes.commit(head.at);

    if (has_length && !how.for_head) {
        const auto& shared = response_access::shared(answer);
        shared ? output.append(shared) : output.append(std::move(response_access::body(answer)));
    }
}

void write_switch(output_queue& output, const response& answer, const http_date& date) {
    const std::string_view fields = response_access::field_lines(answer);
    head_cursor head{output.tail().prepare(max_fixed_head_bytes + fields.size())};
    head << "HTTP/1.1 101 Switching Protocols\r\nDate: " << date.text() << "\r\nConnection: Upgrade\r\n"
         << (response_access::names_server(answer) ? "" : "Server: sluice\r\n") << fields << "\r\n";
    output.tail().commit(head.at);
}

void write_chunk(output_queue& output, std::string&& piece) {
    constexpr std::size_t max_digits = 16;
    char* const start = output.tail().prepare(max_digits);
    output.tail().commit(std::to_chars(start, start + max_digits, piece.size(), 16).ptr);
    output.tail().append("\r\n");
    output.append(std::move(piece));
    output.tail().append("\r\n");
}

}  // namespace sluice::detail
