#include <iterator>

#include <spdlog/spdlog.h>

#include <sluice/async/logger.hpp>

namespace sluice::async {
namespace {

void write_record(spdlog::logger* target, spdlog::level::level_enum level,
                  std::string_view message) noexcept {
    try {
        target = target ? target : spdlog::default_logger_raw();
        if (!target || !target->should_log(level)) {
            return;
        }
        fmt::memory_buffer line;
        if (const std::string* const tag = detail::log_tag_scope::innermost; tag && !tag->empty()) {
            fmt::format_to(std::back_inserter(line), "[{}] ", *tag);
        }
        for (const char letter : message) {
            if (const auto code = static_cast<unsigned char>(letter); code < 0x20 || code == 0x7f) {
                fmt::format_to(std::back_inserter(line), "\\x{:02x}", code);
            } else {
                line.push_back(letter);
            }
        }
        target->log(level, spdlog::string_view_t{line.data(), line.size()});
    } catch (...) {  // NOLINT(bugprone-empty-catch): a log that fails has nowhere to say so
    }
}

}  // namespace

void logger::debug(std::string_view message) const noexcept {
    write_record(target_.get(), spdlog::level::debug, message);
}

void logger::info(std::string_view message) const noexcept {
    write_record(target_.get(), spdlog::level::info, message);
}

void logger::warn(std::string_view message) const noexcept {
    write_record(target_.get(), spdlog::level::warn, message);
}

void logger::error(std::string_view message) const noexcept {
    write_record(target_.get(), spdlog::level::err, message);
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
