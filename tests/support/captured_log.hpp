#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <sluice/async/logger.hpp>

namespace sluice::testing {

/// A log that keeps its records for a test to read. Safe from any thread.
class captured_log {
public:
    captured_log();

    [[nodiscard]] std::shared_ptr<spdlog::logger> logger() const { return logger_; }
    /// Every record so far, each as `level: message` on a line.
    [[nodiscard]] std::string text() const;
    /// How many records contain `part`.
    [[nodiscard]] std::size_t count(std::string_view part = "") const;
    /// Blocks until `times` records contain `part`.
    void wait_for(std::string_view part, std::size_t times = 1) const;

private:
    class sink;
    std::shared_ptr<sink> sink_;
    std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace sluice::testing
