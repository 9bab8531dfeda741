#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "http/limits.hpp"
#include "http/memory_account.hpp"
#include "http/spill_file.hpp"
#include "plumbing/disk_threads.hpp"

namespace sluice::detail {

/// A request's whole body. A small body stays in memory, while there is plenty of that. Any other is spilled
/// to a temporary file. No member waits for the disk.
class request_body {
public:
    request_body() = default;
    ~request_body() { clear(); }
    request_body(const request_body&) = delete;
    request_body& operator=(const request_body&) = delete;

    /// Call it first. It and `write_out` throw a `problem` if the body would exceed
    /// `limits.total_body_file_bytes`. Without an account, the body is not counted, and stays in memory.
    void expect(std::uint64_t min_size, const limits& bounds, memory_account* account);
    /// Where temporary files take memory, spilling saves none, so the body needs room in the budget. This
    /// reserves room for all of `size` bytes, so that an upload that has begun can end. False if there is
    /// none for its client. Throws a `problem` if there never can be.
    [[nodiscard]] bool reserve(std::uint64_t size);
    void append(std::string_view piece);
    /// In place of all of the above, for a whole body that another process has counted.
    void adopt(std::string bytes) noexcept { memory_ = std::move(bytes); }
    void adopt(std::unique_ptr<spill_file> file) noexcept { file_ = std::move(file); }
    /// The same for another request's whole body, which must outlive its use.
    void borrow(const request_body& other) noexcept { whole_ = &other; }

    [[nodiscard]] bool is_spilled() const noexcept { return whole_->file_ != nullptr; }
    /// Null unless it is spilled.
    [[nodiscard]] const descriptor* file() const noexcept {
        return is_spilled() ? &whole_->file_->file() : nullptr;
    }
    /// Whether enough is waiting to be worth a write.
    [[nodiscard]] bool wants_write() const noexcept { return file_ && memory_.size() >= negligible_bytes; }
    /// For a spilled body: writes what has been appended so far. One call at a time. Throws
    /// `std::system_error` if the file cannot be written.
    task<> write_out(disk_threads& disk, bool is_last);

    /// Valid once all has been appended, and written if it is spilled.
    [[nodiscard]] std::string_view view() const noexcept {
        return is_spilled() ? whole_->file_->view() : whole_->memory_;
    }
    [[nodiscard]] std::size_t bytes_in_memory() const noexcept { return whole_->memory_.size(); }
    /// Drops the pages of a part of `view()` from memory. The part stays readable. Safe from any thread.
    void evict(std::string_view part) const noexcept {
        if (is_spilled()) {
            whole_->file_->evict(part);
        }
    }

    void clear() noexcept {
        whole_ = this;
        if (bounds_ || file_) {
            release();
        }
    }

private:
    [[gnu::noinline]] void release() noexcept;
    [[nodiscard]] bool fits_in_memory(std::size_t size) const noexcept;
    void count() noexcept;

    const request_body* whole_ = this;
    const limits* bounds_ = nullptr;
    memory_account* account_ = nullptr;
    byte_reservation memory_share_;
    byte_reservation tmpfs_share_;
    shared_reservation file_share_;
    std::uint64_t expected_ = 0;
    std::uint64_t reserved_ = 0;
    std::uint64_t written_ = 0;
    std::uint64_t being_written_ = 0;
    std::string memory_;  // Once spilled, the bytes not yet written to the file.
    std::unique_ptr<spill_file> file_;
    disk_threads* disk_ = nullptr;  // Set once something has been written.
};

}  // namespace sluice::detail
