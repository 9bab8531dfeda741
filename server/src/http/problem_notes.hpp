#pragma once

#include <optional>
#include <string>

#include <sluice/server/problem.hpp>

namespace sluice::detail {

/// What sluice knows about a problem of its own making, and does not tell the client.
struct problem_notes {
    /// The text that `from_json` has failed on, which may not be the client's.
    std::optional<std::string> source{};
    /// For the log.
    std::string advice{};

    /// Null if there are none.
    [[nodiscard]] static std::shared_ptr<const problem_notes>& of(problem& error) noexcept {
        return error.notes_;
    }
    [[nodiscard]] static const problem_notes* of(const problem& error) noexcept { return error.notes_.get(); }
};

}  // namespace sluice::detail
