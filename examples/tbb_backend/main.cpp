// A backend of the application's own, on oneTBB. sluice.toml chooses it by name, like a built-in one.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>

#include <sluice/sluice.hpp>

#include "tbb_backend.hpp"

namespace {

std::uint64_t longest_collatz_chain(std::uint64_t limit) {
    std::uint64_t longest = 0;
    for (std::uint64_t first = 1; first < limit; ++first) {
        std::uint64_t steps = 0;
        for (std::uint64_t number = first; number != 1; ++steps) {
            number = number % 2 == 0 ? number / 2 : 3 * number + 1;
        }
        longest = std::max(longest, steps);
    }
    return longest;
}

}  // namespace

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv)};
    app.backends().add<tbb_backend>("tbb");

    app.get("/collatz/{limit}", {.executor = "default"}, [](const sluice::request& req) {
        const auto limit = req.param<std::uint64_t>("limit");
        if (limit > 10'000'000) {
            throw sluice::problem{sluice::status::bad_request, "the limit is at most 10000000"};
        }
        return "The longest chain has " + std::to_string(longest_collatz_chain(limit)) +
               " steps, found on the " + std::string{req.backend()} + " backend\n";
    });

    app.on_start([&app] { std::cout << "Try: curl " << app.url() << "/collatz/1000000\n" << std::flush; });
    return app.run();
}
