// A server whose heavy route takes its client from the path.

#include <sluice/sluice.hpp>

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv)};
    const auto client = [](const sluice::request& req) { return req.param("client"); };
    app.get("/api/{client}/{id}", {.executor = "default", .client = client}, [] { return "Hello, World!"; });
    return app.run();
}
