#include "dispatch/request_meter.hpp"

namespace sluice::detail {

local_histogram request_meter::add(std::vector<series>& known, const route* matched, std::string_view method,
                                   status code) {
    if (!matched) {
        method = {};
    }
    const local_histogram times(*metrics_, "sluice_request_duration_seconds",
                                "From a request's last byte until its answer began.",
                                {{"method", std::string{method}},
                                 {"route", std::string{matched ? matched->pattern.text() : ""}},
                                 {"status", std::to_string(static_cast<int>(code))}});
    known.push_back({method.data(), code, times});
    return times;
}

}  // namespace sluice::detail
