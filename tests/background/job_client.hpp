#pragma once

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {

inline const options::assignment in_memory{"jobs.store", "memory"};
inline const route_options heavy{.executor = "default"};
inline const route_options repeatable{.executor = "default", .idempotent = true};

inline std::string location_of(const response& accepted) {
    REQUIRE(accepted.code() == status::accepted);
    return std::string{accepted.header("Location").value_or("")};
}

inline bool has(const response& answer, std::string_view part) {
    return answer.body().find(part) != std::string_view::npos;
}

inline response result_of(test_client& client, const std::string& job, text_pairs fields = {}) {
    fields.emplace_back("Prefer", "wait=60");
    return client.get(job + "/result", std::move(fields));
}

}  // namespace sluice::testing
