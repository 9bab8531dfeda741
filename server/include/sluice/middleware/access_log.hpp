#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

enum class access_log_format { text, json };

struct access_log_options {
    access_log_format format = access_log_format::text;
    /// "stdout", "stderr", or the path of a file to append to. By default, stderr.
    std::string to{};
    /// In place of `to`: takes each line, without its line break, on the log's own thread. What it uses must
    /// outlive the app, whose destructor waits for it.
    std::function<void(std::string_view line)> write{};
    /// While this much is waiting to be written, further lines are dropped.
    std::size_t max_queue_bytes = 1U << 20U;
};

/// Records a line for each answer. A thread of its own, which the first line starts, does the writing, and
/// finishes it when the app is destroyed. Lines that are lost are counted in a warning in the app's log.
/// Throws `config_error`, also for a file that cannot be opened.
[[nodiscard]] middleware access_log(access_log_options options = {});

}  // namespace sluice
