#pragma once

#include <string>

#include <sys/stat.h>

#include <sluice/io/detail/descriptor.hpp>

namespace sluice::detail {

/// Whatever a path has led to, open for reading, or else why it is not. Opening never waits, even for a FIFO.
struct opened_file {
    descriptor handle{};
    struct stat facts{};
    /// A value of `errno`, or zero.
    int error = 0;
};

opened_file open_file(const std::string& path);

/// Nothing outside the folder `root` is reached, however the tree changes meanwhile: a path or a symbolic
/// link that would leave it gives ENOENT.
opened_file open_beneath(const std::string& root, std::string path);

}  // namespace sluice::detail
