// A WebSocket in both directions: the page asks for jobs, and every open page sees the queue fill and drain.

#include <iostream>
#include <thread>
#include <tuple>

#include <sluice/sluice.hpp>

namespace {

using namespace std::chrono_literals;

struct queue_view {
    std::size_t waiting = 0;
    std::size_t running = 0;
};
BOOST_DESCRIBE_STRUCT(queue_view, (), (waiting, running))

sluice::task<> run_job(sluice::executor& workers, sluice::websocket_sender page) {
    try {
        co_await workers.run([] { std::this_thread::sleep_for(200ms); });
    } catch (const sluice::overloaded&) {
        std::ignore = page.try_send(R"({"refused":1})");  // The page may have gone.
    }
}

}  // namespace

int main(int argc, char** argv) {
    sluice::topic<std::string> views;
    sluice::app app{sluice::settings::from_command_line(argc, argv)};
    sluice::executor& workers = app.executor();

    // On an executor of its own, the view never queues behind what it shows. It is also the page's heartbeat.
    app.every(100ms, "monitor",
              [&] { views.publish(sluice::to_json(queue_view{workers.waiting(), workers.running()})); });

    app.get("/queue", [&] {
        return sluice::websocket([&](sluice::websocket_session ws) -> sluice::task<> {
            ws.forward(views.subscribe());
            for (;;) {
                const std::optional<sluice::websocket_message> request = co_await ws.receive();
                if (!request) {
                    co_return;
                }
                // Awaited, the jobs would hold up the next request, and be cancelled with the connection.
                for (int count = 0; count < 20; ++count) {
                    run_job(workers, ws.sender()).start_here();
                }
            }
        });
    });

    app.get("/{path...}", sluice::static_files(app.settings().path("live_queues.pages", "public")));
    app.on_start([&app] {
        std::cout << "Open " << app.url() << " in two windows, and press the button.\n" << std::flush;
    });
    return app.run();
}
