#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include <sluice/metrics/detail/local_histogram.hpp>

#include "dispatch/failure.hpp"
#include "dispatch/service.hpp"

namespace sluice::detail {

/// Counts and times the requests of one I/O thread. Each thread has request histograms of its own.
class request_meter {
public:
    explicit request_meter(const service& served)
        : metrics_{&served.metrics},
          by_route_(served.routes.all().size() + 1),
          waits_(by_route_.size()),
          runs_(by_route_.size()) {}

    /// `matched` is null for a request that has no route. `method` comes from `known_method`.
    void record(const route* matched, std::string_view method, status code, async::duration took) {
        std::vector<series>& known = by_route_[matched ? matched->number : 0];
        const char* const method_key = matched ? method.data() : nullptr;
        auto found = known.begin();
        while (found != known.end() && (found->code != code || found->method != method_key)) {
            ++found;
        }
        const local_histogram times = found != known.end() ? found->times : add(known, matched, method, code);
        times.observe(in_seconds(took));
    }

    /// For a heavy handler or a step that has run.
    void record_wait(const route& matched, async::duration waited) {
        std::optional<local_histogram>& times = waits_[matched.number];
        (times ? *times : times.emplace(add_waits(matched))).observe(in_seconds(waited));
    }
    void record_run(const route& matched, async::duration took) {
        std::optional<local_histogram>& times = runs_[matched.number];
        (times ? *times : times.emplace(add_runs(matched))).observe(in_seconds(took));
    }

    [[gnu::cold, gnu::noinline]] void record_refusal(const route* matched, refusal_reason reason);
    [[gnu::cold, gnu::noinline]] void record_failure(const route* matched, std::string_view method,
                                                     failure what);
    void record_stream(const route* matched, stream_outcome outcome, async::duration took);

private:
    struct series {
        const char* method;
        status code;
        local_histogram times;
    };

    [[gnu::cold, gnu::noinline]] local_histogram add(std::vector<series>& known, const route* matched,
                                                     std::string_view method, status code);

    [[gnu::cold, gnu::noinline]] local_histogram add_waits(const route& matched);
    [[gnu::cold, gnu::noinline]] local_histogram add_runs(const route& matched);

    static double in_seconds(async::duration time) noexcept {
        return static_cast<double>(std::chrono::nanoseconds{time}.count()) * 1e-9;
    }

    metrics* metrics_;
    std::vector<std::vector<series>> by_route_;
    std::vector<std::optional<local_histogram>> waits_;
    std::vector<std::optional<local_histogram>> runs_;
    // Asking the registry would take a lock each time.
    std::map<std::pair<const route*, refusal_reason>, counter*> refusals_;
    std::map<std::pair<const route*, stream_outcome>, histogram*> streams_;
    std::map<std::tuple<const route*, std::string_view, failure>, counter*> failures_;
};

}  // namespace sluice::detail
