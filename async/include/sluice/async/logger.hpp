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
/// Copies keep that logger alive. Safe from any thread. Control characters are escaped, so a message is
/// always one line.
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

namespace detail {

/// For the length of a scope, prefixes this thread's log records with `tag`, unless it is null or empty.
class log_tag_scope {
public:
    explicit log_tag_scope(const std::string* tag) noexcept : outer_{std::exchange(innermost, tag)} {}
    ~log_tag_scope() { innermost = outer_; }
    log_tag_scope(const log_tag_scope&) = delete;
    log_tag_scope& operator=(const log_tag_scope&) = delete;

    static inline constinit thread_local const std::string* innermost = nullptr;

private:
    const std::string* outer_;
};

/// The message of an exception of any type, for a log record.
[[nodiscard]] std::string describe(const std::exception_ptr& error);

}  // namespace detail

}  // namespace sluice::async
