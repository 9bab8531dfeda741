#include "middleware/ids.hpp"

#include <random>

#include <fmt/format.h>

#include "http/request_data.hpp"

namespace sluice::detail {

std::string random_id() {
    static thread_local std::mt19937_64 generator = [] {
        std::random_device entropy;
        std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
        return std::mt19937_64{seed};
    }();
    return fmt::format("{:016x}", std::uniform_int_distribution<std::uint64_t>{1}(generator));
}

void add_to_log_prefix(request& req, std::string_view id) {
    std::string& prefix = static_cast<request_data&>(req).context.trace_tag;
    prefix.append(prefix.empty() ? "" : " ").append(id);
}

}  // namespace sluice::detail
