#include "runtime/stderr_log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

namespace sluice::detail {

std::shared_ptr<spdlog::logger> make_stderr_log() {
    return std::make_shared<spdlog::logger>("sluice",
                                            std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
}

void set_level(spdlog::logger& log, const std::string& level) {
    log.set_level(spdlog::level::from_str(level));
}

}  // namespace sluice::detail
