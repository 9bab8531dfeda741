#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/async/unique_function.hpp>

namespace sluice {

namespace detail {
class local_histogram;
class metric_changes;
class metric_readings;
class metric_store;
class metrics_writer;
}  // namespace detail

/// A count that only grows. Safe from any thread, without a lock.
class counter {
public:
    void add(std::uint64_t count = 1) noexcept { value_.fetch_add(count, std::memory_order_relaxed); }
    [[nodiscard]] std::uint64_t value() const noexcept { return value_.load(std::memory_order_relaxed); }

private:
    std::atomic<std::uint64_t> value_{0};
};

/// A level that goes up and down. Safe from any thread, without a lock.
class gauge {
public:
    void set(double level) noexcept {
        value_.store(level, std::memory_order_relaxed);
        was_set_.store(true, std::memory_order_relaxed);
    }
    void add(double change) noexcept { value_.fetch_add(change, std::memory_order_relaxed); }
    [[nodiscard]] double value() const noexcept { return value_.load(std::memory_order_relaxed); }

private:
    friend detail::metric_changes;

    std::atomic<double> value_{0};
    std::atomic<bool> was_set_{false};
};

/// Counts values in buckets. Safe from any thread, without a lock.
class histogram {
public:
    /// Throws `std::invalid_argument` unless the buckets' upper bounds are finite and ascending.
    explicit histogram(std::vector<double> bounds);

    void observe(double value) noexcept {
        count_for(value).fetch_add(1, std::memory_order_relaxed);
        sum_.fetch_add(value, std::memory_order_relaxed);
    }

private:
    friend detail::local_histogram;
    friend detail::metric_changes;
    friend detail::metric_readings;
    friend detail::metrics_writer;

    std::atomic<std::uint64_t>& count_for(double value) noexcept {
        std::size_t index = 0;
        while (index < bounds_.size() && value > bounds_[index]) {
            ++index;
        }
        return counts_[index];
    }

    std::vector<double> bounds_;
    std::vector<std::atomic<std::uint64_t>> counts_;  // The last is the +Inf bucket.
    std::atomic<double> sum_{0};
};

/// Names and values, as in `{{"kind", "refund"}}`. Never use a value that a client chose: each distinct value
/// makes a series that is never freed.
using metric_labels = std::vector<std::pair<std::string, std::string>>;

/// A program's metrics registry. Safe from any thread.
///
/// The same name and labels always give the same object, which lives as long as the registry. A lookup takes
/// a lock, so keep the reference. A name that Prometheus forbids, or that was used for another type of
/// metric, throws `std::invalid_argument`.
class metrics {
public:
    metrics();
    ~metrics();

    [[nodiscard]] sluice::counter& counter(std::string_view name, std::string_view help,
                                           const metric_labels& labels = {});
    [[nodiscard]] sluice::gauge& gauge(std::string_view name, std::string_view help,
                                       const metric_labels& labels = {});
    /// The default bounds suit times in seconds, from 100 µs to 5 minutes.
    [[nodiscard]] sluice::histogram& histogram(std::string_view name, std::string_view help,
                                               const metric_labels& labels = {},
                                               const std::vector<double>& bounds = time_bounds());
    /// Adds a gauge that calls `level` whenever the metrics are read, perhaps on several threads at once.
    /// If the name ends in `_total`, it is a counter.
    void watch(std::string_view name, std::string_view help, const metric_labels& labels,
               async::unique_function<double()> level);

    /// In the Prometheus text format, version 0.0.4. Takes no lock.
    [[nodiscard]] std::string to_text() const;

private:
    friend detail::local_histogram;
    friend detail::metric_changes;
    friend detail::metric_readings;
    friend detail::metrics_writer;

    static const std::vector<double>& time_bounds();

    std::unique_ptr<detail::metric_store> store_;
};

}  // namespace sluice
