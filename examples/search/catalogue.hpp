#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace search {

inline constexpr std::size_t picture_bytes = std::size_t{28} * 28;

/// Makes an index file from Fashion-MNIST's training set in the folder, and throws `std::runtime_error` if it
/// cannot. The file is replaced only once it is whole. `on_progress` is called now and then, with a part from
/// 0 to 1. It may throw to give up.
void build_index(const std::string& folder, const std::filesystem::path& file,
                 const std::function<void(double)>& on_progress);

/// An index file, mapped into memory. However many processes map it, the system keeps one copy. It has each
/// picture as a row of floats, then each row's squared length, then the pictures, and then their labels.
class catalogue {
public:
    /// Throws `std::system_error`.
    explicit catalogue(const std::filesystem::path& file);
    ~catalogue();
    catalogue(const catalogue&) = delete;
    catalogue& operator=(const catalogue&) = delete;

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::span<const std::byte> picture(std::size_t id) const;
    [[nodiscard]] std::string_view label(std::size_t id) const;
    [[nodiscard]] const float* row(std::size_t id) const noexcept {
        return reinterpret_cast<const float*>(mapped_.data()) + id * picture_bytes;
    }
    [[nodiscard]] float squared_length(std::size_t id) const noexcept { return row(size_)[id]; }

private:
    std::span<std::byte> mapped_;
    std::size_t size_;
};

/// Gives the catalogue that a file has now, so that a new index reaches every process. Safe from any thread.
class shelf {
public:
    explicit shelf(std::filesystem::path file) : file_{std::move(file)} {}

    [[nodiscard]] std::shared_ptr<const catalogue> get();
    /// Differs for each new index.
    [[nodiscard]] std::string version() const {
        const std::chrono::nanoseconds written = std::filesystem::last_write_time(file_).time_since_epoch();
        return std::to_string(written.count());
    }

private:
    std::filesystem::path file_;
    std::mutex mutex_;
    std::filesystem::file_time_type written_;
    std::shared_ptr<const catalogue> current_;
};

/// Appends the pixels as floats from 0 to 1, and gives their squared length.
float append_row(std::span<const std::byte> pixels, std::vector<float>& rows);

}  // namespace search
