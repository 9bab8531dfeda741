#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace search {

inline constexpr std::size_t picture_bytes = std::size_t{28} * 28;

/// The pictures, and the index that is searched: each picture as a row of floats, and that row's squared
/// length. It never changes, so all workers share it.
class catalogue {
public:
    /// Reads Fashion-MNIST's training set from the folder, and throws `std::runtime_error` if it cannot.
    /// `on_progress` is called now and then, with a part from 0 to 1. It may throw to give up.
    catalogue(const std::string& folder, const std::function<void(double)>& on_progress);

    [[nodiscard]] std::size_t size() const noexcept { return labels_.size(); }
    [[nodiscard]] std::span<const std::byte> picture(std::size_t id) const;
    [[nodiscard]] std::string_view label(std::size_t id) const;
    [[nodiscard]] const float* row(std::size_t id) const noexcept { return &rows_[id * picture_bytes]; }
    [[nodiscard]] float squared_length(std::size_t id) const noexcept { return squared_lengths_[id]; }

private:
    std::vector<std::byte> pixels_;
    std::vector<std::byte> labels_;
    std::vector<float> rows_;
    std::vector<float> squared_lengths_;
};

/// Appends the pixels as floats from 0 to 1, and gives their squared length.
float append_row(std::span<const std::byte> pixels, std::vector<float>& rows);

}  // namespace search
