#include "cpu_quota.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace sluice::threadpool::detail {
namespace {

namespace fs = std::filesystem;

enum class cgroup_version { v1, v2 };

/// A mounted cgroup hierarchy that may hold CPU quotas.
struct cgroup_mount {
    cgroup_version version;
    fs::path top_group;  // in a container, often not the root of the hierarchy
    fs::path folder;
};

bool lists_cpu(const std::string& controllers) {
    return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
std::string unescape_octal(std::string text) {
    for (auto at = text.find('\\'); at != std::string::npos && at + 3 < text.size();
         at = text.find('\\', at + 1)) {
        unsigned char code = 0;
        std::from_chars(text.data() + at + 1, text.data() + at + 4, code, 8);
        text.replace(at, 4, 1, static_cast<char>(code));
    }
    return text;
}

/// A line of mountinfo reads `ID PARENT DEVICE TOP FOLDER ... - TYPE SOURCE OPTIONS`.
std::optional<cgroup_mount> parse_cgroup_mount(const std::string& line) {
    std::istringstream fields{line};
    std::string skipped;
    std::string top;
    std::string folder;
    fields >> skipped >> skipped >> skipped >> top >> folder;
    while (fields >> skipped && skipped != "-") {
    }
    std::string type;
    std::string options;
    fields >> type >> skipped >> options;
    if (type != "cgroup2" && (type != "cgroup" || !lists_cpu(options))) {
        return std::nullopt;
    }
    return cgroup_mount{.version = type == "cgroup2" ? cgroup_version::v2 : cgroup_version::v1,
                        .top_group = unescape_octal(top),
                        .folder = unescape_octal(folder)};
}

/// Each line reads `ID:CONTROLLERS:GROUP`, with no controllers for version 2. Empty if none matches.
fs::path own_cgroup(const fs::path& root, cgroup_version version) {
    std::ifstream lines{root / "proc/self/cgroup"};
    std::string id;
    std::string controllers;
    std::string group;
    while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
           std::getline(lines, group)) {
        if (version == cgroup_version::v2 ? controllers.empty() : lists_cpu(controllers)) {
            return group;
        }
    }
    return {};
}

std::size_t quota_in_folder(const fs::path& folder, cgroup_version version) {
    std::int64_t quota = 0;  // "max" and -1 both mean none
    std::int64_t period = 0;
    if (version == cgroup_version::v2) {
        std::ifstream{folder / "cpu.max"} >> quota >> period;
    } else {
        std::ifstream{folder / "cpu.cfs_quota_us"} >> quota;
        std::ifstream{folder / "cpu.cfs_period_us"} >> period;
    }
    return quota > 0 && period > 0 ? static_cast<std::size_t>((quota - 1) / period + 1) : no_cpu_quota;
}

std::size_t quota_in_mount(const fs::path& root, const cgroup_mount& mount) {
    const fs::path way_down = own_cgroup(root, mount.version).lexically_relative(mount.top_group);
    if (way_down.empty() || *way_down.begin() == "..") {
        return no_cpu_quota;  // this mount shows other processes' groups
    }
    fs::path folder = root / mount.folder.relative_path();
    std::size_t tightest = quota_in_folder(folder, mount.version);
    for (const fs::path& step : way_down) {
        folder /= step;
        tightest = std::min(tightest, quota_in_folder(folder, mount.version));
    }
    return tightest;
}

}  // namespace

std::size_t cpu_quota(const std::filesystem::path& root) {
    std::size_t tightest = no_cpu_quota;
    std::ifstream mounts{root / "proc/self/mountinfo"};
    for (std::string line; std::getline(mounts, line);) {
        if (const auto mount = parse_cgroup_mount(line)) {
            tightest = std::min(tightest, quota_in_mount(root, *mount));
        }
    }
    return tightest;
}

}  // namespace sluice::threadpool::detail
