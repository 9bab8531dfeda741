#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <sluice/server/detail/http_client.hpp>

namespace sluice::detail {

/// Reads one HTTP/1 answer after another with Beast's parser, from pieces of any size. It skips interim
/// answers. Its members throw `upstream_error` for one that is malformed.
class answer_parser {
public:
    class receiver {
    public:
        // False stops the parser.
        [[nodiscard]] virtual bool on_head(const answer_head& head) = 0;
        [[nodiscard]] virtual bool on_body(std::string_view piece) = 0;

    protected:
        ~receiver() = default;
    };

    enum class result : std::uint8_t { wants_more, done, stopped };

    answer_parser();
    ~answer_parser();

    /// `has_body` is false for the answer to HEAD or CONNECT.
    void begin(bool has_body);
    [[nodiscard]] result read(std::string_view input, receiver& to);
    /// Whether the end of the connection is that of the answer.
    [[nodiscard]] bool ends_with_input() const noexcept;

    [[nodiscard]] bool has_begun() const noexcept { return has_begun_; }
    // These three once it is done.
    [[nodiscard]] bool keeps_connection() const noexcept;
    [[nodiscard]] std::optional<async::duration> keep_alive() const noexcept;
    /// What came after the answer.
    [[nodiscard]] std::string_view excess() const noexcept { return unparsed_; }

private:
    class beast_parser;

    [[nodiscard]] result parse(std::string_view& input, receiver& to);
    /// Empty if `input` does not have all of it yet.
    [[nodiscard]] std::string_view take_head(std::string_view& input);
    void parse_head(std::string_view head);

    std::unique_ptr<std::optional<beast_parser>> parser_;
    answer_head head_;
    std::string unparsed_;
    std::string normalized_head_;  // The head, if it needed that.
    std::size_t searched_ = 0;     // How much of `unparsed_` is known not to end the head.
    std::size_t head_bytes_ = 0;
    bool has_body_ = true;
    bool has_begun_ = false;
    bool has_head_ = false;
    bool has_folded_line_ = false;
};

}  // namespace sluice::detail
