#pragma once

#include <concepts>
#include <exception>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace spdlog {
class logger;
}

namespace sluice::async {

/// A named value in a log record. It owns its value, and views its name.
class log_field {
public:
    log_field(std::string_view name, std::string_view text) : name_{name}, value_{text}, is_text_{true} {}
    template <std::integral Integer>
    log_field(std::string_view name, Integer number) : name_{name} {
        if constexpr (std::same_as<Integer, bool>) {
            value_ = number ? "true" : "false";
        } else {
            value_ = std::to_string(number);
        }
    }
    log_field(std::string_view name, double number);

    /// These three are for sluice's own use.
    [[nodiscard]] std::string_view name() const noexcept { return name_; }
    [[nodiscard]] std::string_view value() const noexcept { return value_; }
    /// Otherwise the value is a number or a bool, as JSON writes it.
    [[nodiscard]] bool is_text() const noexcept { return is_text_; }

private:
    std::string_view name_;
    std::string value_;
    bool is_text_ = false;
};

/// Where a component writes its records: the given spdlog logger, or else spdlog's default one.
/// Copies keep that logger alive. Safe from any thread. Control characters are escaped, so a message is
/// always one line. Fields follow it as `name=value`, or are members of a record in JSON.
class logger {
public:
    logger() noexcept = default;
    logger(std::shared_ptr<spdlog::logger> target) noexcept : target_{std::move(target)} {}

    void debug(std::string_view message, std::initializer_list<log_field> fields = {}) const noexcept;
    void info(std::string_view message, std::initializer_list<log_field> fields = {}) const noexcept;
    void warn(std::string_view message, std::initializer_list<log_field> fields = {}) const noexcept;
    void error(std::string_view message, std::initializer_list<log_field> fields = {}) const noexcept;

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

/// The parts of the record that this thread is passing to spdlog, for a sink that keeps them apart.
struct log_record {
    std::string_view tag;
    std::string_view message;
    std::span<const log_field> fields;

    static inline constinit thread_local const log_record* current = nullptr;
};

/// The message of an exception of any type, for a log record.
[[nodiscard]] std::string describe(const std::exception_ptr& error);

}  // namespace detail

}  // namespace sluice::async
