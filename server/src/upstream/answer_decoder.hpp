#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "http/body_decoder.hpp"

namespace sluice::detail {

/// Undoes the compressions of an upstream's answer, a bounded piece at a time. It throws `upstream_error`.
class answer_decoder {
public:
    /// `codings` is a list, in the order in which they were applied.
    explicit answer_decoder(std::string_view codings);

    void add(std::string_view encoded);
    [[nodiscard]] bool has_work() const noexcept;
    /// Only while it has work. The piece may be empty.
    [[nodiscard]] std::string next();
    /// Comes after all the input, once it has no work.
    void expect_end() const;

    /// How much input it has been given since it last ran out of that.
    [[nodiscard]] std::size_t backlog() const noexcept { return backlog_; }
    [[nodiscard]] std::size_t bytes_held() const noexcept;

private:
    std::vector<std::unique_ptr<body_decoder>> stages_;  // Input goes to the last.
    std::size_t backlog_ = 0;
};

}  // namespace sluice::detail
