// A server with as many routes as the setting `routes` says.

#include <sluice/sluice.hpp>

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv)};
    for (int left = app.settings().get("routes", 10); left-- > 0;) {
        app.get("/api/kind" + std::to_string(left) + "/{id}", [] { return "Hello, World!"; });
    }
    return app.run();
}
