#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <sluice/io/detail/descriptor.hpp>

#include "http/body_totals.hpp"
#include "http/limits.hpp"

namespace sluice::detail {

/// A request's whole body. A small one is kept in memory, as long as all of them together are within their
/// bound. Any other goes to a temporary file without a name, which is then mapped.
class request_body {
public:
    request_body() = default;
    ~request_body() { clear(); }
    request_body(const request_body&) = delete;
    request_body& operator=(const request_body&) = delete;

    /// Comes first. These three throw `std::system_error` if the file cannot be written, and a `problem` if
    /// there is no room for it.
    void expect(std::uint64_t min_size, const limits& bounds, body_totals& totals);
    void append(std::string_view piece);
    void complete();

    /// Once it is complete.
    [[nodiscard]] std::string_view view() const noexcept { return mapped_.empty() ? memory_ : mapped_; }
    [[nodiscard]] std::size_t bytes_in_memory() const noexcept { return memory_.size(); }
    /// Lets a part of `view()` that has been read leave memory. It stays readable. Safe from any thread.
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
    share_of_total share_;  // Of the memory or, with a file, of the files.
    std::string memory_;    // With a file, what is yet to be written.
    descriptor file_;
    std::size_t file_size_ = 0;
    std::string_view mapped_;
};

}  // namespace sluice::detail
