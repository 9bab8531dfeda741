#pragma once

#include <memory>
#include <string>

#include <sluice/async/logger.hpp>

namespace sluice::detail {

/// The default logger, used if `app_options::log` is null.
std::shared_ptr<spdlog::logger> make_stderr_log();
/// `level` is a value of `log.level`.
void set_level(spdlog::logger& log, const std::string& level);

}  // namespace sluice::detail
