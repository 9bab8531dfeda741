#include "cpu_topology.hpp"

#include <fstream>
#include <set>

#include <fmt/core.h>

namespace sluice::threadpool::detail {
namespace {

std::filesystem::path cpu_folder(const std::filesystem::path& root, int cpu) {
    return root / fmt::format("sys/devices/system/cpu/cpu{}", cpu);
}

/// Those of `cpus` that `file` names, in the form `0-3,8`.
std::vector<int> listed_in(const std::filesystem::path& file, const std::vector<int>& cpus) {
    std::vector<int> listed;
    std::ifstream list{file};
    for (int first = 0; list >> first; list.ignore()) {
        int last = first;
        if (list.peek() == '-') {
            list.ignore() >> last;
        }
        for (const int cpu : cpus) {
            if (first <= cpu && cpu <= last) {
                listed.push_back(cpu);
            }
        }
    }
    return listed;
}

/// All of `cpus` if none reports its capacity.
std::vector<int> with_top_capacity(const std::filesystem::path& root, const std::vector<int>& cpus) {
    std::vector<int> fastest;
    unsigned top = 0;
    for (const int cpu : cpus) {
        unsigned capacity = 0;
        std::ifstream{cpu_folder(root, cpu) / "cpu_capacity"} >> capacity;
        if (capacity > top) {
            top = capacity;
            fastest.clear();
        }
        if (capacity == top) {
            fastest.push_back(cpu);
        }
    }
    return fastest;
}

}  // namespace

std::size_t count_performance_cores(const std::filesystem::path& root, const std::vector<int>& cpus) {
    std::vector<int> fastest = listed_in(root / "sys/devices/cpu_core/cpus", cpus);
    if (fastest.empty()) {
        fastest = with_top_capacity(root, cpus);
    }
    std::set<int> cores;  // each by its first CPU
    for (const int cpu : fastest) {
        const auto siblings = listed_in(cpu_folder(root, cpu) / "topology/thread_siblings_list", fastest);
        cores.insert(siblings.empty() ? cpu : siblings.front());
    }
    return cores.size();
}

}  // namespace sluice::threadpool::detail
