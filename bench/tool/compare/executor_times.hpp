#pragma once

#include <optional>
#include <string>

#include "load/url.hpp"

namespace sluice::bench {

/// Sums over all the jobs that an executor has run.
struct executor_times {
    double jobs = 0;
    double waited_s = 0;
    double ran_s = 0;
};

/// Read from the server's `/metrics`. Nothing if the server has no metrics.
[[nodiscard]] std::optional<executor_times> fetch_executor_times(const url& server,
                                                                 const std::string& executor);

}  // namespace sluice::bench
