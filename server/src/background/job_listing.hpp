#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sluice/server/job_list.hpp>

#include "background/store_thread.hpp"

namespace sluice::detail::jobs {

inline constexpr std::size_t max_jobs_in_a_page = 1000;

/// One page of the jobs of those owners, or of all. It goes by `filter` but for its `owner`, and leaves out
/// those whose viewer `may_see` refuses. Throws a `problem` for a bad limit or page, and what the store
/// throws.
task<job_page> list_page(store_thread& store, job_filter filter,
                         std::optional<std::vector<std::string>> owners,
                         std::function<bool(const std::string& viewer)> may_see);

}  // namespace sluice::detail::jobs
