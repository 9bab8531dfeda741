#pragma once

#include <array>
#include <optional>
#include <string>

#include <sluice/async/clock.hpp>
#include <sluice/metrics/metrics.hpp>
#include <sluice/server/upstream/upstream_error.hpp>

namespace sluice::detail {

/// How an attempt has ended: with a status, with a failure, or else cancelled.
struct attempt_outcome {
    std::optional<status> code{};
    std::optional<upstream_failure> failure{};
    /// For one that was cancelled: whether it had taken far longer than usual by then.
    bool is_overdue = false;

    /// The value of the metric's label.
    [[nodiscard]] std::string_view name() const noexcept;
};

/// Counts and times the attempts of one upstream. Safe from any thread.
class upstream_meter {
public:
    upstream_meter(metrics& registry, const std::string& upstream);

    void record(const attempt_outcome& outcome) const noexcept;
    /// For a failure of a route's call. The requests that it fails may be others, or in another process.
    void record_failure(std::string_view route, const attempt_outcome& outcome) const;
    /// For an attempt that was sent.
    void record_times(async::duration waited, async::duration took) const noexcept;
    void record_retry() const noexcept { retries_->add(); }

private:
    metrics* registry_;
    std::string upstream_;
    std::vector<counter*> outcomes_;
    counter* retries_;
    histogram* waits_;
    histogram* times_;
};

}  // namespace sluice::detail
