#pragma once

#include <string>
#include <vector>

#include <sluice/server/middleware.hpp>

namespace sluice {

struct same_origin_options {
    /// Other sites whose pages may make changes, written as for `cors`.
    std::vector<std::string> origins{};
};

/// Answers 403 if a browser sends any method but GET, HEAD and OPTIONS for a page of another origin, which
/// stops cross-site request forgery. Other clients pass. Throws `config_error`.
[[nodiscard]] middleware same_origin(const same_origin_options& options = {});

}  // namespace sluice
