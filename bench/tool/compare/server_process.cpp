#include "compare/server_process.hpp"

#include <algorithm>
#include <csignal>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_start = 120s;
constexpr auto time_to_stop = 3s;
constexpr off_t max_read_bytes = 1 << 20;

template <class Condition>
bool comes_true(std::chrono::seconds patience, Condition holds) {
    for (const auto end = std::chrono::steady_clock::now() + patience; !holds();
         std::this_thread::sleep_for(5ms)) {
        if (std::chrono::steady_clock::now() >= end) {
            return false;
        }
    }
    return true;
}

}  // namespace

server_process::server_process(std::vector<std::string> command)
    : command_{std::move(command)}, log_{::memfd_create("log", MFD_CLOEXEC)} {
    std::vector<char*> arguments(command_.size() + 1);
    std::ranges::transform(command_, arguments.begin(), [](std::string& each) { return each.data(); });
    pid_ = log_ && ::fcntl(log_.get(), F_SETFL, O_APPEND) == 0 ? ::fork() : -1;
    if (pid_ < 0) {
        throw std::system_error{errno, std::generic_category(), "cannot start the server"};
    }
    ::setpgid(pid_, 0);  // In both processes, as either may come first.
    if (pid_ == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        ::dup2(log_.get(), STDOUT_FILENO);
        ::dup2(log_.get(), STDERR_FILENO);
        ::execvp(arguments.front(), arguments.data());
        std::perror(arguments.front());
        ::_exit(127);
    }
}

server_process::~server_process() {
    ::kill(-pid_, SIGTERM);
    comes_true(time_to_stop, [this] { return has_ended(); });
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
}

url server_process::wait_for_url(const progress_watcher& watcher) {
    std::optional<url> found;
    const bool in_time = comes_true(time_to_start, [&] {
        require_running();
        constexpr std::string_view announcement = "listening on ";
        const std::string printed = output();
        const std::size_t start = printed.find(std::string{announcement} + "http");
        if (const std::size_t end = printed.find('\n', start); end != std::string::npos) {
            found =
                parse_typed_url(std::string_view{printed}.substr(0, end).substr(start + announcement.size()));
        }
        return watcher(0) && found;
    });
    if (!in_time) {
        fail("never printed \"listening on http://...\", as app.run() does");
    }
    return *found;
}

std::string server_process::wait_for_output(const progress_watcher& watcher) {
    if (!comes_true(time_to_start, [&] { return watcher(0) && has_ended(); })) {
        fail("did not exit; it must read its flags with settings::from_command_line, and call app.run()");
    }
    if (status_ != 0) {
        require_running();
    }
    return output();
}

void server_process::require_running(std::chrono::seconds for_this_long) {
    if (comes_true(for_this_long, [this] { return has_ended(); })) {
        fail(*status_ < 0 ? fmt::format("was killed by signal {}", -*status_)
                          : fmt::format("exited with {}", *status_));
    }
}

bool server_process::has_ended() {
    // WNOWAIT leaves the child unreaped, so that its pid, which is also its group id, cannot be reused.
    if (siginfo_t end{};
        ::waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0) {
        status_ = end.si_code == CLD_EXITED ? end.si_status : -end.si_status;
    }
    return status_.has_value();
}

std::string server_process::output() const {
    struct stat about{};
    ::fstat(log_.get(), &about);
    const off_t size = std::min(about.st_size, max_read_bytes);
    std::string text(static_cast<std::size_t>(size), '\0');
    text.resize(static_cast<std::size_t>(
        std::max<ssize_t>(::pread(log_.get(), text.data(), text.size(), about.st_size - size), 0)));
    return text;
}

void server_process::fail(std::string_view what) const {
    constexpr std::size_t max_shown_bytes = 4000;
    const std::string log = output();
    throw std::runtime_error{fmt::format("the server {}\nIts command: {}\nThe end of its log:\n{}", what,
                                         fmt::join(command_, " "),
                                         log.substr(log.size() - std::min(log.size(), max_shown_bytes)))};
}

}  // namespace sluice::bench
