#include "runtime/process_metrics.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include "plumbing/system_memory.hpp"

namespace sluice::detail {

namespace {

/// The numbers of /proc/self/stat, at the positions that proc(5) gives them. Empty if it cannot be read.
std::vector<double> read_process_stat() {
    std::string line;
    std::getline(std::ifstream{"/proc/self/stat"}, line, '\0');
    const std::size_t end_of_name = line.rfind(") ");
    if (end_of_name == std::string::npos) {
        return {};
    }
    std::istringstream after_state{line.substr(end_of_name + 3)};
    after_state.imbue(std::locale::classic());
    std::vector<double> fields(4);
    std::copy(std::istream_iterator<double>{after_state}, {}, std::back_inserter(fields));
    return fields;
}

/// In seconds since the epoch.
double read_boot_time() {
    std::ifstream stat{"/proc/stat"};
    for (std::string line; std::getline(stat, line);) {
        if (line.starts_with("btime ")) {
            return std::stod(line.substr(6));
        }
    }
    return 0;
}

/// Negative if they cannot be listed.
task<double> count_descriptors(bulk_queue& bulk) {
    constexpr int entries_in_a_turn = 256;
    int count = 0;
    std::error_code error;
    for (std::filesystem::directory_iterator each{"/proc/self/fd", error}; each != end(each);
         each.increment(error)) {
        if (++count % entries_in_a_turn == 0) {
            co_await bulk_queue::slice{bulk};
        }
    }
    co_return count - 1;  // The listing has one.
}

}  // namespace

task<std::string> process_metrics(std::string_view present, bulk_queue& bulk) {
    const double descriptors = co_await count_descriptors(bulk);
    std::string text;
    const auto add = [&](std::string_view name, std::string_view help, double value) {
        if (value >= 0 && present.find(fmt::format("# TYPE {} ", name)) == std::string_view::npos) {
            text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{0} {3}\n", name, help,
                                name.ends_with("_total") ? "counter" : "gauge", value);
        }
    };
    if (const std::vector<double> stat = read_process_stat(); stat.size() > 22) {
        static const double boot_time = read_boot_time();
        const auto ticks = static_cast<double>(::sysconf(_SC_CLK_TCK));
        add("process_cpu_seconds_total", "CPU time, in user and in system mode.",
            (stat[14] + stat[15]) / ticks);
        const process_memory memory = memory_of_process();
        add("process_resident_memory_bytes", "Memory that is in RAM.", static_cast<double>(memory.resident));
        add("process_virtual_memory_bytes", "Address space that is mapped.",
            static_cast<double>(memory.mapped));
        add("process_threads", "Threads.", stat[20]);
        add("process_start_time_seconds", "When the process started, since the epoch.",
            boot_time + stat[22] / ticks);
    }
    rlimit allowed{};
    ::getrlimit(RLIMIT_NOFILE, &allowed);
    add("process_open_fds", "Open descriptors.", descriptors);
    add("process_max_fds", "The limit on open descriptors.", static_cast<double>(allowed.rlim_cur));
    co_return text;
}

}  // namespace sluice::detail
