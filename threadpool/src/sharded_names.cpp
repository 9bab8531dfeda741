#include <sluice/threadpool/sharded_scheduler.hpp>

namespace sluice::threadpool {

const char* to_string(scheduling_policy policy) noexcept {
    switch (policy) {
        case scheduling_policy::round_robin:
            return "round_robin";
        case scheduling_policy::least_loaded:
            return "least_loaded";
        case scheduling_policy::affinity:
            return "affinity";
        case scheduling_policy::affinity_then_least_loaded:
            return "affinity_then_least_loaded";
    }
    return "unknown";
}

const char* to_string(rejection_policy policy) noexcept {
    switch (policy) {
        case rejection_policy::reject:
            return "reject";
        case rejection_policy::caller_runs:
            return "caller_runs";
        case rejection_policy::discard:
            return "discard";
    }
    return "unknown";
}

const char* to_string(task_priority priority) noexcept {
    switch (priority) {
        case task_priority::lowest:
            return "lowest";
        case task_priority::low:
            return "low";
        case task_priority::normal:
            return "normal";
        case task_priority::high:
            return "high";
        case task_priority::highest:
            return "highest";
    }
    return "unknown";
}

}  // namespace sluice::threadpool
