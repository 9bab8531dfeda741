#include "handlers/content/multipart.hpp"

#include <cstring>

#include <fmt/format.h>

#include <sluice/server/problem.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

constexpr std::size_t scan_window_bytes = 1'048'576;
/// Touching one page can map a whole huge page, which brings back neighbouring pages that were evicted.
constexpr std::size_t huge_page_bytes = 2'097'152;
constexpr std::size_t max_padding_bytes = 1024;

[[noreturn]] void refuse_multipart(std::string_view why) {
    throw problem{status::bad_request, fmt::format("the multipart form is malformed: {}", why)};
}

bool skip_prefix(std::string_view& text, std::string_view prefix) noexcept {
    const bool found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

std::string_view without_suffix(std::string_view text, char last) noexcept {
    return text.substr(0, text.size() - (text.ends_with(last) ? 1 : 0));
}

/// Null for a field that does not matter.
std::string* place_of_field(multipart_part& part, std::string_view name) noexcept {
    if (equals_ignoring_case(name, "Content-Disposition")) {
        return &part.disposition;
    }
    if (equals_ignoring_case(name, "Content-Type")) {
        return &part.content_type;
    }
    return equals_ignoring_case(name, "Content-Transfer-Encoding") ? &part.transfer_encoding : nullptr;
}

}  // namespace

multipart_reader::multipart_reader(const request_body& body, std::string_view boundary,
                                   std::size_t max_head_bytes)
    : body_{&body},
      text_{body.view()},
      marker_{fmt::format("\n--{}", boundary)},
      max_head_bytes_{max_head_bytes} {
    if (boundary.empty()) {
        refuse_multipart("its Content-Type names no boundary");
    }
    skip_prefix(text_, "\xEF\xBB\xBF");  // With a byte order mark, the first part would count as preamble.
    const std::optional<delimiter> first = find_delimiter(0);
    if (!first) {
        refuse_multipart("the boundary that its Content-Type names is not in the body");
    }
    opening_ = *first;
}

std::optional<multipart_part> multipart_reader::next() {
    if (opening_.is_last) {
        return std::nullopt;
    }
    multipart_part part;
    const std::size_t begin = read_head(part);
    const std::optional<delimiter> closing = find_delimiter(begin);
    if (!closing) {
        refuse_multipart("it ends before its last boundary");
    }
    part.content = without_suffix(text_.substr(begin, closing->begin - begin), '\n');
    // Where lines end in a bare LF, a CR before it is content.
    if (opening_.ends_in_crlf) {
        part.content = without_suffix(part.content, '\r');
    }
    opening_ = *closing;
    evict_before(opening_.end);
    return part;
}

std::size_t multipart_reader::read_head(multipart_part& part) const {
    const std::string_view room = text_.substr(opening_.end, max_head_bytes_);
    std::string* value = nullptr;
    for (std::string_view rest = room; rest.find('\n') != std::string_view::npos;) {
        std::string_view line = without_suffix(cut(rest, '\n'), '\r');
        if (line.empty()) {
            return opening_.end + room.size() - rest.size();
        }
        if (line.starts_with(' ') || line.starts_with('\t')) {
            if (value) {
                *value += line;
            }
        } else if (line.find(':') == std::string_view::npos) {
            refuse_multipart("a part has no empty line between its fields and its content");
        } else if (value = place_of_field(part, trim(cut(line, ':'))); value) {
            *value = trim(line);
        }
    }
    if (room.size() < max_head_bytes_) {
        refuse_multipart("it ends before its last boundary");
    }
    throw problem{
        status::content_too_large,
        fmt::format("the fields of a part of the form are longer than {} bytes (limits.header_bytes)",
                    max_head_bytes_)};
}

std::optional<multipart_reader::delimiter> multipart_reader::find_delimiter(std::size_t line) {
    for (std::optional candidate = line; candidate; candidate = find_line_with_boundary(*candidate)) {
        if (const std::optional<delimiter> found = delimiter_at(*candidate)) {
            return found;
        }
    }
    return std::nullopt;
}

std::optional<multipart_reader::delimiter> multipart_reader::delimiter_at(std::size_t line) const {
    std::string_view rest = text_.substr(line);
    if (!skip_prefix(rest, std::string_view{marker_}.substr(1))) {
        return std::nullopt;
    }
    const bool is_last = skip_prefix(rest, "--");
    const std::string_view padding = rest.substr(0, max_padding_bytes);
    rest.remove_prefix(std::min(padding.find_first_not_of(" \t"), padding.size()));
    const bool has_cr = skip_prefix(rest, "\r");
    if (!rest.empty() && !skip_prefix(rest, "\n")) {
        return std::nullopt;
    }
    return delimiter{
        .begin = line, .end = text_.size() - rest.size(), .is_last = is_last, .ends_in_crlf = has_cr};
}

std::optional<std::size_t> multipart_reader::find_line_with_boundary(std::size_t after) {
    for (; after < text_.size(); after += scan_window_bytes) {
        evict_before(after);
        const std::string_view window = text_.substr(after, scan_window_bytes + marker_.size());
        if (const void* const found =
                ::memmem(window.data(), window.size(), marker_.data(), marker_.size())) {
            return static_cast<std::size_t>(static_cast<const char*>(found) - text_.data()) + 1;
        }
    }
    return std::nullopt;
}

void multipart_reader::evict_before(std::size_t place) {
    if (place >= evicted_ + scan_window_bytes) {
        const std::size_t from = evicted_ - std::min(evicted_, huge_page_bytes);
        body_->evict(text_.substr(from, place - from));
        evicted_ = place;
    }
}

}  // namespace sluice::detail
