#include <cmath>
#include <iterator>

#include <spdlog/spdlog.h>

#include <sluice/async/logger.hpp>

namespace sluice::async {
namespace {

void append_on_one_line(fmt::memory_buffer& line, std::string_view text) {
    for (const char letter : text) {
        if (const auto code = static_cast<unsigned char>(letter); code < 0x20 || code == 0x7f) {
            fmt::format_to(std::back_inserter(line), "\\x{:02x}", code);
        } else {
            line.push_back(letter);
        }
    }
}

void write_record(spdlog::logger* target, spdlog::level::level_enum level, std::string_view message,
                  std::span<const log_field> fields) noexcept {
    const std::string* const tag = detail::log_tag_scope::innermost;
    const detail::log_record record{tag ? *tag : std::string_view{}, message, fields};
    const detail::log_record* const outer = std::exchange(detail::log_record::current, &record);
    try {
        target = target ? target : spdlog::default_logger_raw();
        if (target && target->should_log(level)) {
            fmt::memory_buffer line;
            if (!record.tag.empty()) {
                fmt::format_to(std::back_inserter(line), "[{}] ", record.tag);
            }
            append_on_one_line(line, message);
            for (const log_field& each : fields) {
                append_on_one_line(line, each.is_text() ? fmt::format(" {}={:?}", each.name(), each.value())
                                                        : fmt::format(" {}={}", each.name(), each.value()));
            }
            target->log(level, spdlog::string_view_t{line.data(), line.size()});
        }
    } catch (...) {  // NOLINT(bugprone-empty-catch): a log that fails has nowhere to say so
    }
    detail::log_record::current = outer;
}

}  // namespace

log_field::log_field(std::string_view name, double number)
    : name_{name}, value_{fmt::to_string(number)}, is_text_{!std::isfinite(number)} {}

void logger::debug(std::string_view message, std::initializer_list<log_field> fields) const noexcept {
    write_record(target_.get(), spdlog::level::debug, message, fields);
}

void logger::info(std::string_view message, std::initializer_list<log_field> fields) const noexcept {
    write_record(target_.get(), spdlog::level::info, message, fields);
}

void logger::warn(std::string_view message, std::initializer_list<log_field> fields) const noexcept {
    write_record(target_.get(), spdlog::level::warn, message, fields);
}

void logger::error(std::string_view message, std::initializer_list<log_field> fields) const noexcept {
    write_record(target_.get(), spdlog::level::err, message, fields);
}

std::string detail::describe(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& known) {
        return known.what();
    } catch (...) {
        return "an exception that is not a std::exception";
    }
}

}  // namespace sluice::async
