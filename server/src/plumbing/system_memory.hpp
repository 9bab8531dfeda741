#pragma once

#include <cstdint>
#include <string>

namespace sluice::detail {

/// The least of the machine's memory and the limits of the process's cgroups.
[[nodiscard]] std::uint64_t system_memory_limit();

/// In bytes.
struct process_memory {
    std::uint64_t mapped = 0;
    std::uint64_t resident = 0;
    std::uint64_t resident_of_files = 0;
};
/// `process` is its name in /proc. Zeros if it cannot be read.
[[nodiscard]] process_memory memory_of_process(const std::string& process = "self");
/// Its resident memory without the pages of files, which come and go by themselves.
[[nodiscard]] std::uint64_t private_resident_bytes(const std::string& process = "self");
/// Whether the folder for temporary files is on a file system in memory.
[[nodiscard]] bool temporary_files_take_memory();

}  // namespace sluice::detail
