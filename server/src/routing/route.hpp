#pragma once

#include <string>
#include <vector>

#include <sluice/server/routes.hpp>

#include "routing/pattern.hpp"

namespace sluice {
class executor;
}

namespace sluice::detail {

struct route {
    std::vector<std::string> methods;
    route_pattern pattern;
    route_options options;
    detail::handler handler;

    /// What `options.executor` names, from when the app starts. Null for a light route.
    sluice::executor* executor = nullptr;

    /// As in "POST, PUT /echo", for messages.
    [[nodiscard]] std::string name() const;
};

}  // namespace sluice::detail
