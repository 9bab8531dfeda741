#pragma once

#include <string>
#include <string_view>

#include "background/job_store.hpp"
#include "http/request_data.hpp"
#include "routing/route.hpp"

namespace sluice::detail::jobs {

/// Whether a field of that name is kept out of the store.
[[nodiscard]] bool is_credential(std::string_view field_name) noexcept;

/// Checks the handler's arguments, and makes the job. It reads the whole body, so it is not for an I/O
/// thread. The request's context must have its job options. Throws what the arguments throw, or a `problem`.
[[nodiscard]] new_job make_job(const route& target, const request_data& req, std::string viewer,
                               std::size_t max_bytes);

}  // namespace sluice::detail::jobs
