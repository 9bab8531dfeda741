#pragma once

#include <memory>

#include <spdlog/formatter.h>

namespace sluice::detail {

/// Writes each record as one JSON object on a line.
[[nodiscard]] std::unique_ptr<spdlog::formatter> make_json_log_formatter();

}  // namespace sluice::detail
