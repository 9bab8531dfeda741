#include "support/captured_log.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

namespace sluice::testing {

class captured_log::sink final : public spdlog::sinks::base_sink<std::mutex> {
public:
    std::string text() {
        const std::scoped_lock lock{mutex_};
        return fmt::format("{}", fmt::join(records_, "\n"));
    }

    std::size_t count_at_least(std::string_view part, std::size_t least) {
        const auto count = [&] {
            return static_cast<std::size_t>(std::ranges::count_if(
                records_, [&](const std::string& record) { return record.find(part) != std::string::npos; }));
        };
        std::unique_lock lock{mutex_};
        grown_.wait(lock, [&] { return count() >= least; });
        return count();
    }

private:
    void sink_it_(const spdlog::details::log_msg& record) override {
        records_.push_back(
            fmt::format("{}: {}", spdlog::level::to_string_view(record.level), record.payload));
        grown_.notify_all();
    }
    void flush_() override {}

    std::vector<std::string> records_;
    std::condition_variable grown_;
};

captured_log::captured_log()
    : sink_{std::make_shared<sink>()}, logger_{std::make_shared<spdlog::logger>("test", sink_)} {}

std::string captured_log::text() const {
    return sink_->text();
}

std::size_t captured_log::count(std::string_view part) const {
    return sink_->count_at_least(part, 0);
}

void captured_log::wait_for(std::string_view part, std::size_t times) const {
    sink_->count_at_least(part, times);
}

}  // namespace sluice::testing
