#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "dispatch/processes/launch.hpp"
#include "processes/isolated_server.hpp"

// A worker process runs no tests. It makes as many apps as its server had made, and starts the last.
int main(int argc, char** argv) {
    if (const sluice::detail::worker_config* const told = sluice::detail::own_worker_config()) {
        for (std::size_t earlier = 0; earlier < told->app; ++earlier) {
            sluice::app{}.start();
        }
        sluice::testing::isolated_server{}.start();
        return 1;
    }
    return doctest::Context{argc, argv}.run();
}
