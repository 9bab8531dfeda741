#pragma once

#include <string>

#include <sluice/server/job_list.hpp>
#include <sluice/server/routing/route_description.hpp>

#include "background/job_store.hpp"

namespace sluice::detail::jobs {

[[nodiscard]] constexpr background_job_state public_state(state stored) noexcept {
    static_assert(static_cast<int>(background_job_state::cancelled) == static_cast<int>(state::cancelled));
    return static_cast<background_job_state>(stored);
}

[[nodiscard]] job_info info_of(const job_status& job);

/// The JSON that clients see of a job.
[[nodiscard]] std::string job_document(const job_status& job);
void describe_job_document(route_description& route, status code);

/// `next` is the target of the next page, or empty.
[[nodiscard]] std::string list_document(const job_page& page, const std::string& next);
void describe_list_document(route_description& route);

}  // namespace sluice::detail::jobs
