#include "middleware/line_sink.hpp"

#include <cerrno>
#include <climits>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <sluice/async/logger.hpp>
#include <sluice/executor/options.hpp>

#include "http/descriptor.hpp"
#include "http/syntax.hpp"

namespace sluice::detail {
namespace {

int open_for_appending(const std::string& name) {
    if (name == "stdout" || name == "stderr") {
        return ::fcntl(name == "stdout" ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    return ::open(name.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640);
}

/// Removes from `lines` what it has written. That is no more than a pipe takes without blocking or mixing it
/// with another writer's bytes. A reader that has stalled is given up on, or the app could never end.
std::error_code write_some_lines(int file, std::string_view& lines) {
    constexpr int patience_ms = 1000;
    if (pollfd room{file, POLLOUT, 0}; ::poll(&room, 1, patience_ms) == 0) {
        return std::make_error_code(std::errc::timed_out);
    }
    const std::string_view most = lines.substr(0, PIPE_BUF);
    const std::size_t last_break = most.rfind('\n');
    const ssize_t written =
        ::write(file, most.data(), last_break == std::string_view::npos ? most.size() : last_break + 1);
    if (written < 0) {
        return {errno, std::generic_category()};
    }
    lines.remove_prefix(static_cast<std::size_t>(written));
    return {};
}

}  // namespace

line_sink file_sink(const std::string& name) {
    descriptor file{open_for_appending(name)};
    if (!file) {
        throw config_error{
            fmt::format("access_log: cannot open '{}' ({}); give .to a file that can be written", name,
                        std::generic_category().message(errno))};
    }
    return [name, file = std::move(file)](std::string_view lines, lost_lines& lost) {
        while (!lines.empty()) {
            if (const std::error_code failure = write_some_lines(file.get(), lines)) {
                lost.add(static_cast<std::size_t>(std::ranges::count(lines, '\n')),
                         fmt::format("cannot write to '{}': {}", name, failure.message()));
                return;
            }
        }
    };
}

line_sink function_sink(std::function<void(std::string_view)> write) {
    return [write = std::move(write)](std::string_view lines, lost_lines& lost) {
        while (!lines.empty()) {
            try {
                write(cut(lines, '\n'));
            } catch (...) {
                lost.add(1, "its .write threw: " + async::describe(std::current_exception()));
            }
        }
    };
}

}  // namespace sluice::detail
