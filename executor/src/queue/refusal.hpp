#pragma once

#include "queue/job_record.hpp"

namespace sluice::detail {

/// For a refusal that is only about the size of the queue.
[[nodiscard]] job_refusal describe_refusal(const executor& refuser, job_outcome outcome);
[[nodiscard]] job_refusal describe_refusal(const executor& refuser, const job_record& job);

}  // namespace sluice::detail
