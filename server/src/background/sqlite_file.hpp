#pragma once

#include <string>

#include "background/sqlite.hpp"

namespace sluice::detail::jobs {

/// Opens a file of jobs, and makes it if it is missing. An empty path gives one in memory. Throws
/// `store_error` for a file of a newer format or of another program, which it leaves as it is.
[[nodiscard]] sql_database open_job_file(const std::string& path);

}  // namespace sluice::detail::jobs
