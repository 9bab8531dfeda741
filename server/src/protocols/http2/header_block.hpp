#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sluice/server/problem.hpp>

#include "http/request_data.hpp"

namespace sluice::detail {

/// Gathers the fields of one HTTP/2 request, and gives them the shape that they would have in HTTP/1.
class header_block {
public:
    explicit header_block(const limits& bounds) noexcept : limits_{&bounds} {}

    void start() noexcept;
    void add(std::string_view name, std::string_view value);
    /// Fills in the request's head, which views this block until `start`. Returns the error, if there is one.
    [[nodiscard]] std::optional<problem> finish(request_data& into);

    [[nodiscard]] std::optional<std::uint64_t> content_length() const noexcept { return content_length_; }
    [[nodiscard]] bool expects_continue() const noexcept { return expects_continue_; }
    [[nodiscard]] std::size_t bytes_held() const noexcept {
        return text_.capacity() + cookies_.capacity() + fields_.capacity() * 2 * sizeof(slice);
    }

private:
    struct slice {
        std::size_t start = 0;
        std::size_t size = 0;
    };

    slice keep(std::string_view text);
    void add_field(std::string_view name, std::string_view value);
    [[nodiscard]] std::optional<problem> excess() const;
    [[nodiscard]] std::string_view view(slice part) const noexcept {
        return {text_.data() + part.start, part.size};
    }

    const limits* limits_;
    std::string text_;
    std::vector<std::pair<slice, slice>> fields_;
    std::string cookies_;
    std::string_view method_;
    slice target_;
    std::size_t bytes_ = 0;
    std::optional<std::uint64_t> content_length_;
    bool has_host_ = false;
    bool target_too_long_ = false;
    bool expects_continue_ = false;
};

}  // namespace sluice::detail
