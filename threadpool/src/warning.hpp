#pragma once

#include <string_view>

#include <sluice/async/logger.hpp>

namespace sluice::threadpool::detail {

/// Logs `problem`, followed by what the exception being handled says. For use in a `catch` block.
void warn_of_exception(const async::logger& log, std::string_view problem) noexcept;

}  // namespace sluice::threadpool::detail
