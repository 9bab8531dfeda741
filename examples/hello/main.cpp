// A light route and a heavy one. sluice.toml says what runs the heavy one.

#include <iostream>
#include <vector>

#include <sluice/sluice.hpp>

namespace {

std::size_t count_primes_below(std::size_t limit) {
    std::vector<bool> composite(limit);
    std::size_t count = 0;
    for (std::size_t number = 2; number < limit; ++number) {
        if (!composite[number]) {
            ++count;
            for (std::size_t multiple = number * number; multiple < limit; multiple += number) {
                composite[multiple] = true;
            }
        }
    }
    return count;
}

}  // namespace

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv)};

    app.get("/hello/{name}", [](const sluice::request& req) { return "Hello, " + req.param("name") + "\n"; });

    app.get("/primes/{limit}", {.executor = "default"}, [](const sluice::request& req) {
        const auto limit = req.param<std::size_t>("limit");
        if (limit > 1'000'000'000) {
            throw sluice::problem{sluice::status::bad_request, "the limit is at most 1000000000"};
        }
        return std::to_string(count_primes_below(limit)) + " primes, counted on the " +
               std::string{req.backend()} + " backend\n";
    });

    app.on_start([&app] {
        std::cout << "Try the light route while the heavy one works:\n"
                  << "  curl " << app.url() << "/primes/500000000 &\n"
                  << "  curl " << app.url() << "/hello/world\n"
                  << std::flush;
    });
    return app.run();
}
