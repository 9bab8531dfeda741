#include "runtime/stderr_log.hpp"

#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include "basics/write_lines.hpp"
#include "runtime/json_log.hpp"

namespace sluice::detail {

namespace {

/// Waits only briefly for a stalled stderr, as I/O threads log too. It then drops records until stderr is
/// writable again.
class stderr_sink final : public spdlog::sinks::base_sink<std::mutex> {
    void sink_it_(const spdlog::details::log_msg& record) override {
        const std::chrono::milliseconds patience{lost_ > 0 ? 0 : 100};
        if (lost_ > 0) {
            const std::string notice = fmt::format("{} records could not be written", lost_);
            const auto* const interrupted = std::exchange(async::detail::log_record::current, nullptr);
            lost_ = try_write({record.logger_name, spdlog::level::warn, notice}, patience) ? 0 : lost_;
            async::detail::log_record::current = interrupted;
        }
        if (lost_ > 0 || !try_write(record, patience)) {
            ++lost_;
        }
    }

    bool try_write(const spdlog::details::log_msg& record, std::chrono::milliseconds patience) {
        spdlog::memory_buf_t text;
        text.append(std::string_view{is_mid_line_ ? "\n" : ""});
        formatter_->format(record, text);
        std::string_view rest{text.data(), text.size()};
        const std::error_code failure = write_lines(STDERR_FILENO, rest, patience);
        if (rest.size() < text.size()) {
            is_mid_line_ = text[text.size() - rest.size() - 1] != '\n';
        }
        return !failure;
    }

    void flush_() override {}

    std::size_t lost_ = 0;
    bool is_mid_line_ = false;
};

}  // namespace

std::string read_log_format(const options& settings) {
    return settings.choose("log.format", "text", {"text", "json"});
}

std::shared_ptr<spdlog::logger> make_stderr_log(const std::string& format) {
    auto log = std::make_shared<spdlog::logger>("sluice", std::make_shared<stderr_sink>());
    if (format == "json") {
        log->set_formatter(make_json_log_formatter());
    }
    return log;
}

void set_level(spdlog::logger& log, const std::string& level) {
    log.set_level(spdlog::level::from_str(level));
}

}  // namespace sluice::detail
