#pragma once

#include <array>

#include <sluice/async/logger.hpp>
#include <sluice/metrics/metrics.hpp>

#include "admission.hpp"

namespace sluice::detail {

struct executor_state {
    executor_state(const std::string& name, async::logger log, metrics& registry,
                   const async::unique_function<void()>& on_backend_idle);

    admission gate;
    async::logger log;
    const async::unique_function<void()>* on_backend_idle;

    std::array<counter*, job_end_count> outcomes{};
    counter* overruns;
    histogram* queue_wait;
    histogram* run_time;
};

}  // namespace sluice::detail
