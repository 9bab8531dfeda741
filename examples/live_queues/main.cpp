// A page that shows the executors' queues as they fill and drain, fed by a WebSocket.

#include <iostream>
#include <thread>

#include <sluice/sluice.hpp>

namespace {

using namespace std::chrono_literals;

struct queue_view {
    std::string executor;
    std::size_t waiting = 0;
    std::size_t running = 0;
};
BOOST_DESCRIBE_STRUCT(queue_view, (), (executor, waiting, running))

sluice::task<> run_jobs(sluice::executor& executor, std::size_t count) {
    std::vector<sluice::task<>> jobs;
    while (jobs.size() < count) {
        jobs.push_back(executor.run([] { std::this_thread::sleep_for(200ms); }));
    }
    return sluice::when_all(std::move(jobs));
}

}  // namespace

int main(int argc, char** argv) {
    sluice::topic<std::string> views;
    sluice::app app{sluice::settings::from_command_line(argc, argv)};

    const std::array executors{&app.executor("default"), &app.executor("reports")};
    for (sluice::executor* each : executors) {
        app.post("/work/" + each->name(), [each] { return run_jobs(*each, 20); });
    }

    // On an executor of its own, the view never queues behind what it shows.
    app.every(50ms, "monitor", [&views, executors] {
        std::vector<queue_view> queues;
        queues.reserve(executors.size());
        for (const sluice::executor* each : executors) {
            queues.push_back(
                {.executor = each->name(), .waiting = each->waiting(), .running = each->running()});
        }
        views.publish(sluice::to_json(queues));
    });

    app.get("/queues", [&views] {
        return sluice::websocket([&views](sluice::websocket_session ws) -> sluice::task<> {
            ws.forward(views.subscribe());
            co_await ws.receive();  // The page says nothing, so this ends when it leaves.
        });
    });

    app.get("/{path...}", sluice::static_files(app.settings().path("live_queues.pages", "public")));
    app.on_start([&app] { std::cout << "Open " << app.url() << " and press a button.\n" << std::flush; });
    return app.run();
}
