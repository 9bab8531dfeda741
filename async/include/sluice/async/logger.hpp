#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace spdlog {
class logger;
}

namespace sluice::async {

/// Where a component writes its records: the given spdlog logger, or else spdlog's default one.
/// Safe from any thread. Control characters are escaped, so a message is always one line.
class logger {
public:
    logger() noexcept = default;
    logger(std::shared_ptr<spdlog::logger> target) noexcept : target_{std::move(target)} {}

    void debug(std::string_view message) const noexcept;
    void info(std::string_view message) const noexcept;
    void warn(std::string_view message) const noexcept;
    void error(std::string_view message) const noexcept;

private:
    std::shared_ptr<spdlog::logger> target_;
};

/// What an exception of any type says, for a log record.
[[nodiscard]] std::string describe(const std::exception_ptr& error);

}  // namespace sluice::async
