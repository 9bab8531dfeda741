#include "plumbing/system_memory.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <sluice/threadpool/detail/cpu_cgroups.hpp>

namespace sluice::detail {

namespace {

std::uint64_t bytes_of_pages(std::uint64_t pages) noexcept {
    return pages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

}  // namespace

std::uint64_t system_memory_limit() {
    const std::uint64_t machine = bytes_of_pages(static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)));
    return std::min(machine, threadpool::detail::cgroup_memory_limit().value_or(machine));
}

process_memory memory_of_process(const std::string& process) {
    std::uint64_t mapped = 0;
    std::uint64_t resident = 0;
    std::uint64_t of_files = 0;
    std::ifstream{"/proc/" + process + "/statm"} >> mapped >> resident >> of_files;
    return {bytes_of_pages(mapped), bytes_of_pages(resident), bytes_of_pages(of_files)};
}

std::uint64_t private_resident_bytes(const std::string& process) {
    const process_memory memory = memory_of_process(process);
    return memory.resident - memory.resident_of_files;
}

bool temporary_files_take_memory() {
    std::error_code ignored;
    struct statfs system{};
    if (::statfs(std::filesystem::temp_directory_path(ignored).c_str(), &system) != 0) {
        return false;
    }
    const auto type = static_cast<std::uint32_t>(system.f_type);
    return type == TMPFS_MAGIC || type == RAMFS_MAGIC;
}

}  // namespace sluice::detail
