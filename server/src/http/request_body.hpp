#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <sluice/io/detail/descriptor.hpp>

#include "http/body_totals.hpp"
#include "http/limits.hpp"

namespace sluice::detail {

/// A request's whole body. A small body stays in memory, while the total for all requests is within its
/// limit. Any other is spilled to an unlinked temporary file, which is then memory-mapped.
class request_body {
public:
    request_body() = default;
    ~request_body() { clear(); }
    request_body(const request_body&) = delete;
    request_body& operator=(const request_body&) = delete;

    /// Call `expect` first. These three throw `std::system_error` if the file cannot be written, and a
    /// `problem` if the body would exceed `limits.total_body_file_bytes`.
    void expect(std::uint64_t min_size, const limits& bounds, body_totals& totals);
    void append(std::string_view piece);
    void complete();

    /// Valid after `complete`.
    [[nodiscard]] std::string_view view() const noexcept { return mapped_.empty() ? memory_ : mapped_; }
    [[nodiscard]] std::size_t bytes_in_memory() const noexcept { return memory_.size(); }
    /// Drops the pages of a part of `view()` from memory. The part stays readable. Safe from any thread.
    void evict(std::string_view part) const noexcept;

    void clear() noexcept {
        if (bounds_) {
            release();
        }
    }

private:
    void move_to_file();
    void write_out();
    [[gnu::noinline]] void release() noexcept;

    const limits* bounds_ = nullptr;
    body_totals* totals_ = nullptr;
    byte_reservation share_;  // Counts towards `in_memory`, or `in_files` once spilled.
    std::string memory_;      // Once spilled, the bytes not yet written to the file.
    descriptor file_;
    std::size_t file_size_ = 0;
    std::string_view mapped_;
};

}  // namespace sluice::detail
