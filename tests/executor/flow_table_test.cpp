#include "fairness/flow_table.hpp"

#include <tuple>

#include <doctest/doctest.h>

namespace sluice::detail {
namespace {

TEST_CASE("a bounded number of idle clients is remembered, and every busy one") {
    flow_table table;
    const auto client = [&table](std::uint64_t id) {
        return table.find({id, priority::normal, {}}, {}).client;
    };
    client_share* const busy = client(0);
    table.pin(*busy);
    for (std::uint64_t id = 1; id < 3 * flow_table::max_idle_clients; ++id) {
        std::ignore = client(id);
    }
    CHECK(table.clients() == flow_table::max_idle_clients + 1);
    CHECK(client(0)->unfinished_jobs == 1);
    table.unpin(*busy);
}

}  // namespace
}  // namespace sluice::detail
