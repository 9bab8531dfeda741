#pragma once

#include <map>
#include <vector>

#include <sluice/metrics/detail/local_histogram.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail {

/// Counts and times the requests of one I/O thread. Each thread has request histograms of its own.
class request_meter {
public:
    explicit request_meter(const service& served)
        : metrics_{&served.metrics}, by_route_(served.routes.all().size() + 1) {}

    /// `matched` is null for a request that has no route. `method` comes from `known_method`.
    void record(const route* matched, std::string_view method, status code, async::duration took) {
        std::vector<series>& known = by_route_[matched ? matched->number : 0];
        const char* const method_key = matched ? method.data() : nullptr;
        auto found = known.begin();
        while (found != known.end() && (found->code != code || found->method != method_key)) {
            ++found;
        }
        const local_histogram times = found != known.end() ? found->times : add(known, matched, method, code);
        times.observe(static_cast<double>(std::chrono::nanoseconds{took}.count()) * 1e-9);
    }

    [[gnu::cold, gnu::noinline]] void record_refusal(const route* matched, refusal_reason reason);
    void record_stream(const route* matched, stream_outcome outcome, async::duration took);

private:
    struct series {
        const char* method;
        status code;
        local_histogram times;
    };

    [[gnu::cold, gnu::noinline]] local_histogram add(std::vector<series>& known, const route* matched,
                                                     std::string_view method, status code);

    metrics* metrics_;
    std::vector<std::vector<series>> by_route_;
    // Asking the registry would take a lock each time.
    std::map<std::pair<const route*, refusal_reason>, counter*> refusals_;
    std::map<std::pair<const route*, stream_outcome>, histogram*> streams_;
};

}  // namespace sluice::detail
