#pragma once

#include <string>
#include <string_view>

#include <sluice/server/request.hpp>

namespace sluice::detail {

/// Middleware: refuses a request unless it comes straight from this machine, and not from another site's
/// page.
void require_local_client(const request& req);

/// Also hides what an application has read as an ordinary setting, if its key or its form suggests a secret.
[[nodiscard]] std::string without_likely_secrets(std::string_view toml);

}  // namespace sluice::detail
