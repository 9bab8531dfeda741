#include "dispatch/processes/launch.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <tuple>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <sluice/io/detail/packing.hpp>

namespace sluice::detail {

namespace {

/// Its value is the server's pid.
constexpr const char* worker_variable = "SLUICE_WORKER_OF";

// A worker's descriptors. The memory has the signals, and then the briefing.
constexpr int jobs_number = 3;
constexpr int answers_number = 4;
constexpr int orders_number = 5;
constexpr int questions_number = 6;
constexpr int memory_number = 7;
constexpr std::size_t passed_count = 5;

// These are set before `main`, and before any constructor of the program's.
constinit std::array<char, PATH_MAX> folder_at_start{};
constinit const std::string* arguments_at_start = nullptr;  // A program may edit its own.
constinit const std::string* environment_at_start = nullptr;
constinit std::optional<worker_config> received_briefing;
constinit stored_job_signals* received_signals = nullptr;

void check_launch(bool has_succeeded) {
    if (!has_succeeded) {
        throw std::system_error{errno, std::generic_category(), "cannot start the program again"};
    }
}

void* map_shared(int memory, std::size_t size) noexcept {
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    return start == MAP_FAILED ? nullptr : start;
}

/// Null if it cannot be read.
const std::string* keep_contents(const char* path) {
    const descriptor file{::open(path, O_RDONLY | O_CLOEXEC)};
    std::string contents;
    std::array<char, 4096> room;
    for (ssize_t count = 1; count > 0;) {
        count = ::read(file.get(), room.data(), room.size());
        contents.append(room.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    return file ? new std::string{std::move(contents)} : nullptr;
}

/// For `exec`, from texts that each end in a zero byte.
std::vector<char*> pointers_into(std::string& texts) {
    std::vector<char*> pointers;
    for (std::size_t at = 0; at < texts.size(); at += std::string_view{&texts[at]}.size() + 1) {
        pointers.push_back(&texts[at]);
    }
    pointers.push_back(nullptr);
    return pointers;
}

/// `passed` become the worker's descriptors from 3 on.
pid_t spawn_self(const std::array<const descriptor*, passed_count>& passed) {
    if (!arguments_at_start || !environment_at_start) {
        throw std::system_error{ENOENT, std::generic_category(), "the process backend needs /proc"};
    }
    std::string arguments = *arguments_at_start;
    std::string environment =
        *environment_at_start + worker_variable + '=' + std::to_string(::getpid()) + '\0';
    std::array<descriptor, passed_count> out_of_the_way;
    for (std::size_t index = 0; index < passed.size(); ++index) {
        out_of_the_way[index] = descriptor{::fcntl(passed[index]->get(), F_DUPFD_CLOEXEC, memory_number + 1)};
        check_launch(static_cast<bool>(out_of_the_way[index]));
    }

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (int number = jobs_number; const descriptor& each : out_of_the_way) {
        ::posix_spawn_file_actions_adddup2(&actions, each.get(), number++);
    }
#ifdef __GLIBC__
    ::posix_spawn_file_actions_addclosefrom_np(&actions, memory_number + 1);
#endif
    if (std::error_code unknown; std::filesystem::current_path(unknown) != folder_at_start.data() &&
                                 std::filesystem::exists(folder_at_start.data(), unknown)) {
        ::posix_spawn_file_actions_addchdir_np(&actions, folder_at_start.data());
    }
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t none;
    ::sigemptyset(&none);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    // This link leads to the file that was executed, even once that has been replaced.
    pid_t pid = 0;
    const int error = ::posix_spawn(&pid, "/proc/self/exe", &actions, &attributes,
                                    pointers_into(arguments).data(), pointers_into(environment).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    errno = error;
    check_launch(error == 0);
    return pid;
}

/// A service manager signals all of a service's processes, but the server decides when a worker ends. Unlike
/// `SIG_IGN`, a handler is not passed on to other programs.
void outlast_requests_to_stop() noexcept {
    struct sigaction nothing{};
    nothing.sa_handler = [](int) {};
    nothing.sa_flags = SA_RESTART;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        ::sigaction(number, &nothing, nullptr);
    }
}

[[gnu::constructor(101)]] void find_own_role() {
    if (!::getcwd(folder_at_start.data(), folder_at_start.size())) {
        folder_at_start.front() = '\0';
    }
    const char* const server = ::secure_getenv(worker_variable);
    if (!server) {
        arguments_at_start = keep_contents("/proc/self/cmdline");
        environment_at_start = keep_contents("/proc/self/environ");
        return;
    }
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const auto size = static_cast<std::size_t>(::lseek(memory_number, 0, SEEK_END));
    void* const memory = map_shared(memory_number, size);
    if (std::to_string(::getppid()) != server || !memory) {
        std::_Exit(EXIT_FAILURE);
    }
    ::unsetenv(worker_variable);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet
    ::close(memory_number);
    for (const int number : {jobs_number, answers_number, orders_number, questions_number}) {
        ::fcntl(number, F_SETFD, FD_CLOEXEC);
    }
    received_signals = static_cast<stored_job_signals*>(memory);
    unpacker in{std::string_view{static_cast<const char*>(memory), size}.substr(sizeof(stored_job_signals))};
    received_briefing = worker_config{in.number(), in.text(), in.text(), in.text()};

    outlast_requests_to_stop();
    ::prctl(PR_SET_NAME, program_invocation_short_name);  // Or it would be "exe".
    const descriptor score{::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)};
    std::ignore = ::write(score.get(), "1000", 4);
}

}  // namespace

launched_worker launch_worker(const worker_config& told) {
    packer contents{std::string(sizeof(stored_job_signals), '\0')};
    contents.number(told.app).text(told.executor).text(told.settings).text(told.reloaded_settings);
    const descriptor memory{::memfd_create("sluice-worker", MFD_CLOEXEC)};
    check_launch(memory && std::cmp_equal(::write(memory.get(), contents.bytes.data(), contents.bytes.size()),
                                          contents.bytes.size()));
    void* const shared = map_shared(memory.get(), sizeof(stored_job_signals));
    check_launch(shared != nullptr);
    std::shared_ptr<stored_job_signals> signals{static_cast<stored_job_signals*>(shared), [](void* start) {
                                                    ::munmap(start, sizeof(stored_job_signals));
                                                }};

    auto [jobs, its_jobs] = make_socket_pair();
    auto [answers, its_answers] = make_socket_pair();
    auto [orders, its_orders] = make_socket_pair();
    auto [questions, its_questions] = make_socket_pair();
    return {spawn_self({&its_jobs, &its_answers, &its_orders, &its_questions, &memory}),
            {blocking_link{std::move(answers), std::move(jobs)}, std::move(orders), std::move(questions),
             std::move(signals)}};
}

const worker_config* own_worker_config() noexcept {
    return received_briefing ? &*received_briefing : nullptr;
}

worker_ends take_own_ends() {
    return {blocking_link{descriptor{jobs_number}, descriptor{answers_number}},
            descriptor{orders_number},
            descriptor{questions_number},
            {std::shared_ptr<void>{}, received_signals}};
}

}  // namespace sluice::detail
