#include <sluice/sluice.hpp>

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv)};

    app.get("/hello/{name}",
            [](const sluice::request& req) { return "Hello, " + req.param<std::string>("name"); });
    app.post("/count", {.executor = "default"},
             [](const sluice::request& req) { return std::to_string(req.body().size()); });
    return app.run();
}
