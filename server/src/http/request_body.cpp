#include "http/request_body.hpp"

#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <sluice/server/problem.hpp>

#include "basics/sigpipe_guard.hpp"

namespace sluice::detail {

namespace {

constexpr std::size_t min_write = 4096;

[[noreturn]] void refuse_for_lack_of_files(const limits& bounds) {
    throw problem{
        status::insufficient_storage,
        fmt::format(
            "the bodies that the server keeps would take more than {} bytes (limits.total_body_file_bytes)",
            bounds.total_body_file_bytes)};
}

[[noreturn]] void report_file_failure() {
    throw std::system_error{errno, std::generic_category(),
                            "cannot keep a request's body in the folder for temporary files (TMPDIR)"};
}

}  // namespace

void request_body::expect(std::uint64_t min_size, const limits& bounds, body_totals& totals) {
    bounds_ = &bounds;
    totals_ = &totals;
    if (min_size > std::max(bounds.body_memory_bytes, byte_reservation::negligible)) {
        if (min_size > bounds.total_body_file_bytes) {
            refuse_for_lack_of_files(bounds);
        }
        move_to_file();
    }
}

void request_body::append(std::string_view piece) {
    if (const std::size_t size = memory_.size() + piece.size();
        !file_ && size > byte_reservation::negligible) {
        if (size > bounds_->body_memory_bytes ||
            !share_.resize(size, totals_->in_memory, bounds_->total_body_memory_bytes)) {
            move_to_file();
        }
    }
    memory_ += piece;
    if (file_ && memory_.size() >= min_write) {
        write_out();
    }
}

void request_body::complete() {
    if (!file_) {
        return;
    }
    write_out();
    void* const start = ::mmap(nullptr, file_size_, PROT_READ, MAP_SHARED, file_.get(), 0);
    if (start == MAP_FAILED) {
        report_file_failure();
    }
    mapped_ = {static_cast<const char*>(start), file_size_};
    file_ = {};
}

void request_body::evict(std::string_view part) const noexcept {
    if (!mapped_.empty() && !part.empty()) {
        const auto into_page =
            static_cast<std::size_t>((part.data() - mapped_.data()) % ::sysconf(_SC_PAGESIZE));
        ::madvise(const_cast<char*>(part.data() - into_page), into_page + part.size(), MADV_DONTNEED);
    }
}

void request_body::move_to_file() {
    std::string name = std::filesystem::temp_directory_path() / "sluice-body-XXXXXX";
    file_ = descriptor{::mkostemp(name.data(), O_CLOEXEC)};
    if (!file_) {
        report_file_failure();
    }
    ::unlink(name.c_str());
    share_.clear();
}

void request_body::write_out() {
    if (!share_.resize(file_size_ + memory_.size(), totals_->in_files, bounds_->total_body_file_bytes)) {
        refuse_for_lack_of_files(*bounds_);
    }
    const sigpipe_guard guard;
    for (std::string_view rest = memory_; !rest.empty();) {
        const ssize_t written = ::write(file_.get(), rest.data(), rest.size());
        if (written < 0) {
            report_file_failure();
        }
        rest.remove_prefix(static_cast<std::size_t>(written));
    }
    file_size_ += memory_.size();
    std::string{}.swap(memory_);
}

void request_body::release() noexcept {
    if (!mapped_.empty()) {
        ::munmap(const_cast<char*>(mapped_.data()), mapped_.size());
    }
    if (memory_.capacity() > min_write) {
        std::string{}.swap(memory_);
    }
    memory_.clear();
    share_.clear();
    mapped_ = {};
    file_ = {};
    file_size_ = 0;
    bounds_ = nullptr;
}

}  // namespace sluice::detail
