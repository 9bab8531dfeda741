#include "basics/write_lines.hpp"

#include <climits>

#include <poll.h>
#include <unistd.h>

#include "basics/quiet_writes.hpp"

namespace sluice::detail {

std::error_code write_lines(int file, std::string_view& lines, std::chrono::milliseconds patience) noexcept {
    const quiet_writes quietly;
    while (!lines.empty()) {
        pollfd room{file, POLLOUT, 0};
        const int ready = ::poll(&room, 1, static_cast<int>(patience.count()));
        if (ready == 0) {
            return std::make_error_code(std::errc::timed_out);
        }
        // A pipe that has any room takes this much whole, and without blocking.
        const std::string_view most = lines.substr(0, PIPE_BUF);
        const std::size_t size = std::min(most.rfind('\n'), most.size() - 1) + 1;
        if (const ssize_t written = ready > 0 ? ::write(file, most.data(), size) : -1; written >= 0) {
            lines.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno != EINTR) {
            return {errno, std::generic_category()};
        }
    }
    return {};
}

}  // namespace sluice::detail
