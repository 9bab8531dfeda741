#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace sluice::detail {

/// Undoes the `Content-Encoding` of one request body, a bounded piece at a time.
class body_decoder {
public:
    /// The most that one call of `next` takes and gives: well under a millisecond of work.
    static constexpr std::size_t piece_bytes = 65'536;

    /// Null if this build has no such coding.
    [[nodiscard]] static std::unique_ptr<body_decoder> make(std::string_view coding);
    /// For `Accept-Encoding`.
    [[nodiscard]] static std::string_view known_codings() noexcept;

    body_decoder() = default;
    virtual ~body_decoder() = default;
    body_decoder(const body_decoder&) = delete;
    body_decoder& operator=(const body_decoder&) = delete;

    void add(std::string_view encoded);
    /// Whether `next` can go on without more input.
    [[nodiscard]] bool has_work() const noexcept { return taken_ < input_.size() || may_have_output_; }
    /// It may be empty. Throws a `problem` for damaged data.
    [[nodiscard]] std::string next();
    /// Comes after all the input. Throws a `problem` if that was cut short.
    void expect_end() const;
    [[nodiscard]] std::size_t bytes_held() const noexcept { return input_.size() + state_bytes; }

protected:
    enum class outcome { wants_more, complete, damaged };

    /// Removes what it has read from `input`, and shrinks `output` to what it has written.
    virtual outcome decode(std::string_view& input, std::string& output) = 0;

    /// What the library has allocated.
    std::size_t state_bytes = 0;

private:
    std::string input_;
    std::size_t taken_ = 0;
    bool may_have_output_ = false;
    bool is_complete_ = true;  // No bytes at all are an empty body.
};

}  // namespace sluice::detail
