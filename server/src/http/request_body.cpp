#include "http/request_body.hpp"

#include <fmt/format.h>

#include <sluice/server/problem.hpp>

namespace sluice::detail {

namespace {

[[noreturn]] void refuse_for_lack_of_files(const limits& bounds) {
    throw problem{
        status::insufficient_storage,
        fmt::format(
            "the bodies that the server keeps would take more than {} bytes (limits.total_body_file_bytes)",
            bounds.total_body_file_bytes)};
}

}  // namespace

void request_body::expect(std::uint64_t min_size, const limits& bounds, memory_account* account) {
    bounds_ = &bounds;
    account_ = account;
    expected_ = min_size;
    if (account && min_size > std::max(bounds.body_memory_bytes, negligible_bytes)) {
        if (min_size > bounds.total_body_file_bytes) {
            refuse_for_lack_of_files(bounds);
        }
        file_ = std::make_unique<spill_file>();
    }
}

bool request_body::reserve(std::uint64_t size) {
    const memory_budget& budget = account_->budget();
    if (!budget.files_take_memory() || size <= std::max<std::uint64_t>(reserved_, negligible_bytes)) {
        return true;
    }
    if (size > budget.size() / 8 * 7) {
        throw problem{status::insufficient_storage,
                      "the body is too large for the server's memory, where its temporary files are "
                      "(limits.memory_bytes, TMPDIR)"};
    }
    memory_share_.clear();
    tmpfs_share_.clear();
    const bool fits = (size < small_body_bytes && !budget.is_tight()) ||
                      account_->shortage_for(memory_use::tmpfs, size) == memory_shortage::none;
    reserved_ = fits ? size : reserved_;
    count();
    return fits;
}

bool request_body::fits_in_memory(std::size_t size) const noexcept {
    const memory_budget& budget = account_->budget();
    return size <= bounds_->body_memory_bytes &&
           budget.used(memory_use::bodies) - memory_share_.size() + size <= budget.cap(memory_use::bodies) &&
           (!budget.is_tight() || budget.used() <= budget.size() / 2);
}

void request_body::append(std::string_view piece) {
    if (const std::size_t size = memory_.size() + piece.size();
        account_ && !file_ && size > negligible_bytes && !fits_in_memory(size)) {
        file_ = std::make_unique<spill_file>();
    }
    // A length that a client has only announced gets room as the bytes come.
    if (const std::size_t size = memory_.size() + piece.size(); size > memory_.capacity() &&
                                                                size < expected_ && account_ && !file_ &&
                                                                !account_->budget().is_tight()) {
        memory_.reserve(std::min<std::uint64_t>(expected_, 64 * size));
    }
    memory_ += piece;
    if (account_) {
        count();
    }
}

/// What is in memory moves out of the room that was reserved for a file, so that it counts once.
void request_body::count() noexcept {
    const std::uint64_t size = memory_.size() + being_written_;
    memory_share_.resize(size, memory_use::bodies, *account_);
    if (account_->budget().files_take_memory()) {
        const std::uint64_t rest = reserved_ - std::min(reserved_, size);
        tmpfs_share_.resize(std::max(rest, written_), memory_use::tmpfs, *account_);
    }
}

task<> request_body::write_out(disk_threads& disk, bool is_last) {
    const std::string block = std::exchange(memory_, {});
    being_written_ = block.size();
    if (!file_share_.resize(written_ + block.size(), memory_use::files, account_->budget())) {
        refuse_for_lack_of_files(*bounds_);
    }
    const auto write = [&] {
        disk_ = &disk;
        file_->append(block);
        if (is_last) {
            file_->map();
        }
    };
    task<> writing = disk.run(write, disk_ != nullptr);
    co_await std::move(writing);
    written_ += std::exchange(being_written_, 0);
    count();
}

void request_body::release() noexcept {
    if (disk_) {  // Deleting a file can wait for the disk too.
        std::exchange(disk_, nullptr)->post([file = std::move(file_)] {});
    }
    file_.reset();
    if (memory_.capacity() > negligible_bytes) {
        std::string{}.swap(memory_);
    }
    memory_.clear();
    memory_share_.clear();
    tmpfs_share_.clear();
    file_share_.clear();
    reserved_ = written_ = being_written_ = 0;
    bounds_ = nullptr;
}

}  // namespace sluice::detail
