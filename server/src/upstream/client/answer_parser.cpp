#include "upstream/client/answer_parser.hpp"

#include <charconv>
#include <vector>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include <sluice/text/detail/syntax.hpp>

#include "upstream/client/client_session.hpp"

namespace sluice::detail {

namespace {

[[noreturn]] void reject_answer(const std::string& why) {
    throw upstream_error{upstream_failure::invalid, why};
}

bool begins_with_blank(std::string_view text) noexcept {
    return text.starts_with(' ') || text.starts_with('\t');
}

/// Rewrites what servers really send and browsers accept: lines that end without CR, a status without a
/// reason, folded values, lines that are no field, and a length beside a transfer coding.
std::string normalize_head(std::string_view head) {
    const auto next_line = [&head] {
        const std::string_view line = cut(head, '\n');
        return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
    };
    const std::string status_line = std::string{next_line().substr(0, sizeof "HTTP/1.1 200")} + ' ';
    std::vector<std::pair<std::string_view, std::string>> fields;
    for (std::string_view line = next_line(); !line.empty(); line = next_line()) {
        if (begins_with_blank(line) && !fields.empty()) {
            fields.back().second.append(" ").append(trim(line));
        } else if (line.find(':') != std::string_view::npos) {
            const std::string_view name = trim(cut(line, ':'));
            fields.emplace_back(name, trim(line));
        }
    }
    bool is_chunked = false;
    std::string lengths;
    std::string others;
    for (const auto& [name, value] : fields) {
        if (equals_ignoring_case(name, "Transfer-Encoding") && list_contains("chunked", value)) {
            is_chunked = true;
        } else if (equals_ignoring_case(name, "Content-Length")) {
            lengths.append("Content-Length: ").append(is_field_value(value) ? value : "?").append("\r\n");
        } else if (is_token(name) && is_field_value(value)) {
            others.append(name).append(": ").append(value).append("\r\n");
        }
    }
    return status_line + "\r\n" + others + (is_chunked ? "Transfer-Encoding: chunked\r\n" : lengths) + "\r\n";
}

}  // namespace

class answer_parser::beast_parser final : public boost::beast::http::basic_parser<false> {
public:
    beast_parser(answer_head& head, bool has_body) : head_{&head} {
        head.fields.clear();
        skip(!has_body);
        header_limit(2 * max_answer_head_bytes);  // `answer_parser` has the limits.
        body_limit(boost::none);
    }

    /// Reads one part of the answer, and removes that from `input`.
    boost::beast::error_code read(std::string_view& input) {
        boost::beast::error_code error;
        piece = {};
        input.remove_prefix(put(boost::asio::const_buffer{input.data(), input.size()}, error));
        return error;
    }

    /// Of the body, if that is what was read last.
    std::string_view piece;
    std::optional<std::chrono::seconds> idle_timeout;

private:
    using error_code = boost::beast::error_code;
    using text = boost::beast::string_view;
    using known_field = boost::beast::http::field;

    void on_response_impl(int status, text, int, error_code&) override { head_->status = status; }

    void on_field_impl(known_field known, text name, text value, error_code& error) override {
        if (is_header_done()) {  // It is a trailer.
            return;
        }
        const std::string_view words{value.data(), value.size()};
        head_->fields.push_back({{name.data(), name.size()}, words});
        if (known == known_field::transfer_encoding && !list_contains("chunked,identity", words)) {
            error = boost::beast::http::error::bad_transfer_encoding;  // No request offers any other.
        } else if (const std::size_t at =
                       known == known_field::keep_alive ? words.find("timeout=") : words.npos;
                   at != words.npos) {
            std::uint16_t seconds = 0;
            if (std::from_chars(words.data() + at + 8, words.data() + words.size(), seconds).ec ==
                std::errc{}) {
                idle_timeout.emplace(seconds);
            }
        }
    }

    std::size_t on_body_impl(text body, error_code&) override {
        piece = {body.data(), body.size()};
        return body.size();
    }
    std::size_t on_chunk_body_impl(std::uint64_t, text body, error_code& error) override {
        return on_body_impl(body, error);
    }

    void on_request_impl(boost::beast::http::verb, text, text, int, error_code&) override {}
    void on_header_impl(error_code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
    void on_chunk_header_impl(std::uint64_t, text, error_code&) override {}
    void on_finish_impl(error_code&) override {}
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(known_field, text, text, error_code&) override {}
#endif

    answer_head* head_;
};

answer_parser::answer_parser() : parser_{std::make_unique<std::optional<beast_parser>>()} {}

answer_parser::~answer_parser() = default;

void answer_parser::begin(bool has_body) {
    has_body_ = has_body;
    has_begun_ = has_head_ = false;
    normalized_head_.clear();
    searched_ = head_bytes_ = 0;
    unparsed_.clear();
}

answer_parser::result answer_parser::read(std::string_view input, receiver& to) {
    has_begun_ = true;
    const bool was_waiting = !unparsed_.empty();
    if (was_waiting) {
        input = unparsed_.append(input);
    }
    // Older Beast asserts that it has five bytes when it comes back to the last chunk. Any chunk has as many.
    const bool is_short_chunk = was_waiting && has_head_ && input.size() < 5 && input.starts_with('0');
    const result outcome = is_short_chunk ? result::wants_more : parse(input, to);
    if (outcome == result::wants_more && input.size() > max_answer_head_bytes) {
        reject_answer("the answer has a chunk header or trailers of more than 64 KiB");
    }
    was_waiting ? unparsed_.erase(0, unparsed_.size() - input.size()) : unparsed_.assign(input);
    return outcome;
}

answer_parser::result answer_parser::parse(std::string_view& input, receiver& to) {
    while (!has_head_) {
        const std::string_view head = take_head(input);
        if (head.empty()) {
            return result::wants_more;
        }
        parse_head(head);
        if (has_head_ && !to.on_head(head_)) {
            return result::stopped;
        }
    }
    beast_parser& parser = **parser_;
    while (!parser.is_done()) {
        const boost::beast::error_code error =
            input.empty() ? boost::beast::http::error::need_more : parser.read(input);
        if (error == boost::beast::http::error::need_more) {
            return result::wants_more;
        }
        if (error) {
            reject_answer("the answer's body is malformed: " + error.message());
        }
        if (!parser.piece.empty() && !to.on_body(parser.piece)) {
            return result::stopped;
        }
    }
    return result::done;
}

std::string_view answer_parser::take_head(std::string_view& input) {
    if (!std::string_view{"HTTP/1."}.starts_with(input.substr(0, 7))) {
        reject_answer("the answer is not HTTP/1");
    }
    std::size_t end = input.find('\n', searched_);
    while (end != std::string_view::npos && input[end - 1] != '\n' && input.substr(end - 2, 2) != "\n\r") {
        has_folded_line_ = has_folded_line_ || begins_with_blank(input.substr(end + 1));
        end = input.find('\n', end + 1);
    }
    const bool is_whole = end != std::string_view::npos;
    if (head_bytes_ + (is_whole ? end + 1 : input.size()) > max_answer_head_bytes) {
        reject_answer("the answer's head has more than 64 KiB");
    }
    searched_ = is_whole || input.empty() ? 0 : input.size() - 1;
    const std::string_view head = input.substr(0, is_whole ? end + 1 : 0);
    head_bytes_ += head.size();
    input.remove_prefix(head.size());
    return head;
}

void answer_parser::parse_head(std::string_view head) {
    // Beast would join a folded value in a buffer that does not last.
    if (std::string_view rest = head;
        std::exchange(has_folded_line_, false) || parser_->emplace(head_, has_body_).read(rest)) {
        rest = normalized_head_ = normalize_head(head);
        if (const boost::beast::error_code error = parser_->emplace(head_, has_body_).read(rest)) {
            reject_answer("the answer's head is malformed: " + error.message());
        }
    }
    if (head_.status < 100 || head_.status > 599 || head_.status == 101) {
        reject_answer("the answer has the status " + std::to_string(head_.status));
    }
    const boost::optional<std::uint64_t> length = (*parser_)->content_length();
    head_.length = length ? std::optional{*length} : std::nullopt;
    has_head_ = head_.status >= 200;
}

bool answer_parser::ends_with_input() const noexcept {
    return has_head_ && (*parser_)->need_eof();
}

bool answer_parser::keeps_connection() const noexcept {
    return (*parser_)->keep_alive() && normalized_head_.empty() && unparsed_.empty();
}

std::optional<async::duration> answer_parser::keep_alive() const noexcept {
    return *parser_ ? (*parser_)->idle_timeout : std::nullopt;
}

}  // namespace sluice::detail
