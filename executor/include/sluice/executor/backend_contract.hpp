#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <sluice/executor/backend_registry.hpp>

namespace sluice {

/// Tries the backend of that name against what an executor relies on, and gives a sentence for each rule
/// that it breaks. Call it from a test, with any framework:
///
///     CHECK(sluice::check_backend(registry, "mine").empty());
///
/// `settings` are the backend's own keys. A broken rule can take `patience` to show. It blocks the
/// calling thread, and the backends that it makes are gone when it returns.
[[nodiscard]] std::vector<std::string> check_backend(
    const backend_registry& registry, const std::string& name, const options& settings = {},
    std::chrono::milliseconds patience = std::chrono::seconds{10});

}  // namespace sluice
