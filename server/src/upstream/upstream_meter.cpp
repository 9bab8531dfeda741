#include "upstream/upstream_meter.hpp"

namespace sluice::detail {

namespace {

// The failures in their order, then the two kinds of cancelled attempt, then the classes of statuses.
constexpr auto outcome_names =
    std::to_array<std::string_view>({"refused", "unreachable", "untrusted", "broken", "timed_out", "invalid",
                                     "cancelled", "overdue", "2xx", "3xx", "4xx", "5xx"});

std::size_t index_of_outcome(const attempt_outcome& outcome) noexcept {
    constexpr std::size_t cancelled = static_cast<std::size_t>(upstream_failure::invalid) + 1;
    if (outcome.failure) {  // Only a fake can fail an attempt with `status`.
        return std::min(static_cast<std::size_t>(*outcome.failure), cancelled - 1);
    }
    return outcome.code ? cancelled + static_cast<std::size_t>(*outcome.code) / 100
                        : cancelled + (outcome.is_overdue ? 1 : 0);
}

}  // namespace

std::string_view attempt_outcome::name() const noexcept {
    return outcome_names[index_of_outcome(*this)];
}

upstream_meter::upstream_meter(metrics& registry, const std::string& upstream)
    : registry_{&registry},
      upstream_{upstream},
      retries_{&registry.counter("sluice_upstream_retries_total", "Attempts that repeated a failed one.",
                                 {{"upstream", upstream}})},
      waits_{&registry.histogram("sluice_upstream_queue_wait_seconds",
                                 "How long the attempts that were sent had waited.",
                                 {{"upstream", upstream}})},
      times_{&registry.histogram("sluice_upstream_attempt_seconds",
                                 "How long the attempts that were sent took.", {{"upstream", upstream}})} {
    for (const std::string_view name : outcome_names) {
        outcomes_.push_back(&registry.counter("sluice_upstream_attempts_total", "Attempts by how they ended.",
                                              {{"upstream", upstream}, {"outcome", std::string{name}}}));
    }
}

void upstream_meter::record(const attempt_outcome& outcome) const noexcept {
    outcomes_[index_of_outcome(outcome)]->add();
}

void upstream_meter::record_failure(std::string_view route, const attempt_outcome& outcome) const {
    registry_
        ->counter("sluice_upstream_failures_total",
                  "Attempts and streamed answers that have failed, by the route that called.",
                  {{"upstream", upstream_},
                   {"route", std::string{route}},
                   {"outcome", std::string{outcome.name()}}})
        .add();
}

void upstream_meter::record_times(async::duration waited, async::duration took) const noexcept {
    waits_->observe(std::chrono::duration<double>{waited}.count());
    times_->observe(std::chrono::duration<double>{took}.count());
}

}  // namespace sluice::detail
