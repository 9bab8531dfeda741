// A simulation that owns its thread, with an admin API. The routes run between frames, so they need no lock.

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#include <sluice/sluice.hpp>

namespace {

using namespace std::chrono_literals;

constexpr auto frame_time = 16ms;

struct bouncing_ball {
    double height = 10;
    double speed = 0;
    double gravity = 9.8;
    long frames = 0;

    void advance(std::chrono::duration<double> time) {
        speed -= gravity * time.count();
        height += speed * time.count();
        if (height < 0) {
            height = -height;
            speed = -speed;
        }
        ++frames;
    }
};

}  // namespace

int main(int argc, char** argv) try {
    bouncing_ball ball;
    sluice::app app{sluice::settings::from_command_line(argc, argv, {{"server.io_threads", 1}})};

    const sluice::route_options between_frames{.executor = "main"};
    app.get("/ball", between_frames, [&] {
        return "frame " + std::to_string(ball.frames) + ": height " + std::to_string(ball.height) + "\n";
    });
    app.put("/gravity/{value}", between_frames,
            [&](const sluice::request& req) { ball.gravity = req.param<double>("value"); });
    app.post("/quit", [&] { app.stop(); });
    app.serve_health();  // On the I/O thread, so it answers even during a long frame.

    app.start();
    std::cout << "listening on " << app.url() << "\n"
              << "  curl " << app.url() << "/ball\n"
              << "  curl -X PUT " << app.url() << "/gravity/1.6\n"
              << "  curl -X POST " << app.url() << "/quit\n"
              << std::flush;

    for (auto next = std::chrono::steady_clock::now(); app.poll(); next += frame_time) {
        ball.advance(frame_time);
        std::this_thread::sleep_until(next);
    }
} catch (const std::exception& failure) {
    std::cerr << failure.what() << "\n";
    return 1;
}
