#pragma once

#include <memory>
#include <string>

#include <sluice/async/logger.hpp>
#include <sluice/executor/backend.hpp>

namespace sluice::detail {

struct installed_backend {
    std::string name;
    std::unique_ptr<backend> engine;
};

struct executor_state {
    std::unique_ptr<installed_backend> current;
    async::logger log;
};

}  // namespace sluice::detail
