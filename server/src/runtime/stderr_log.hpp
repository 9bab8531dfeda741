#pragma once

#include <memory>
#include <string>

#include <sluice/async/logger.hpp>
#include <sluice/settings/options.hpp>

namespace sluice::detail {

[[nodiscard]] std::string read_log_format(const options& settings);
/// The default logger, used if `app_options::log` is null.
std::shared_ptr<spdlog::logger> make_stderr_log(const std::string& format);
/// `level` is a value of `log.level`.
void set_level(spdlog::logger& log, const std::string& level);

}  // namespace sluice::detail
