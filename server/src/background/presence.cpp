#include "background/presence.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>

#include <sluice/io/detail/entropy.hpp>

#include "background/job_store.hpp"

namespace sluice::detail::jobs {

namespace {

/// Gives the type of the lock that the kernel has left in the request.
short lock_bytes(int file, int command, std::int64_t start, std::int64_t length) {
    struct flock range{};
    range.l_type = F_WRLCK;
    range.l_start = start;
    range.l_len = length;
    if (::fcntl(file, command, &range) != 0) {
        throw store_error{"its lock file cannot be locked: " + std::generic_category().message(errno)};
    }
    return range.l_type;
}

std::int64_t random_process_number() {
    return static_cast<std::int64_t>(random_bits() >> 2U) + 1;
}

}  // namespace

presence::presence(const std::string& path) : number_{random_process_number()} {
    file_ = descriptor{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
    if (file_.get() < 0) {
        throw store_error{"its lock file cannot be opened: " + std::generic_category().message(errno)};
    }
    lock_bytes(file_.get(), F_OFD_SETLK, number_, 1);
}

bool presence::is_alive(std::int64_t process) const {
    return process == number_ || is_locked_by_another(process, 1);
}

bool presence::is_alone() const {
    return !is_locked_by_another(0, 0);  // A length of zero has no end.
}

bool presence::is_locked_by_another(std::int64_t start, std::int64_t length) const {
    return lock_bytes(file_.get(), F_OFD_GETLK, start, length) != F_UNLCK;
}

}  // namespace sluice::detail::jobs
