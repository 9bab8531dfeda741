#include <atomic>

#include "websocket_client.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("on_message answers in order, on the route's executor if it has one") {
    test_server server;
    const auto count_messages = [] {
        return websocket::on_message(
            [count = 0](websocket_message message) mutable -> std::optional<std::string> {
                const std::string answer = std::to_string(++count) + " " + own_thread_name().substr(0, 7);
                return message.data() == "quiet" ? std::nullopt : std::optional{answer};
            });
    };
    server.get("/light", count_messages);
    server.get("/heavy", {.executor = "default"}, count_messages);
    for (const auto& [target, thread] : {std::pair{"/light", " sluice-"}, {"/heavy", " default"}}) {
        websocket_client client{server, target};
        client.send(frame(text_frame, "a") + frame(text_frame, "quiet") + frame(text_frame, "b"));
        CHECK(client.hear() == "1"s + thread);
        CHECK(client.hear() == "3"s + thread);
    }
}

TEST_CASE("a slow on_message stops the reading, and handles all that came before the close") {
    std::atomic<std::size_t> handled = 0;
    test_server server;
    gate& slow = server.make_gate();
    server.get("/ws", {.executor = "default"}, [&] {
        return websocket::on_message([&](const websocket_message&, const std::stop_token&) {
            slow.pass();
            ++handled;
        });
    });
    websocket_client client{server};
    const std::string one = frame(binary_frame, std::string(50'000, 'x'));
    std::size_t sent = 0;
    for (std::size_t taken = 1; taken > 0; sent += taken) {
        REQUIRE(sent < 100'000'000);
        server.settle();
        taken = client.send_some(std::string_view{one}.substr(sent % one.size()));
    }
    CHECK(server.executor().running() + server.executor().waiting() == 1);
    slow.open();
    client.send(one.substr(sent % one.size()) + frame(close_frame, ""));
    CHECK(client.hear_close() == websocket_close::normal);
    CHECK(client.closed_by_server());
    CHECK(handled == sent / one.size() + 1);
}

TEST_CASE("an on_message that throws closes with 1011") {
    test_server server;
    server.get("/ws", {.executor = "default"}, [] {
        return websocket::on_message([](const websocket_message&) { throw std::runtime_error{"broken"}; });
    });
    websocket_client client{server};
    client.say("go");
    CHECK(client.hear_close() == websocket_close::internal_error);
    server.logged.wait_for("broken");
}

}  // namespace
}  // namespace sluice::testing
