#include <vector>

#include <sluice/async/topic.hpp>

#include "harness.hpp"
#include "support/threads.hpp"

namespace sluice::testing {

TEST_CASE_FIXTURE(manual_context, "a subscriber gets what is published from then on, and then the end") {
    std::optional<topic<int>> numbers{std::in_place};
    numbers->publish(1);
    subscription<int> reader = numbers->subscribe();
    started first{context, reader.next()};
    CHECK_FALSE(first.done());
    numbers->publish(2);
    numbers->publish(3);
    numbers.reset();
    CHECK(first.get() == 2);
    CHECK(run_task(context, reader.next()) == 3);
    CHECK_FALSE(run_task(context, reader.next()));
    CHECK_FALSE(reader.lagged());
}

TEST_CASE_FIXTURE(manual_context, "a slow subscriber is dropped without a gap, and the others go on") {
    topic<int> numbers;
    subscription<int> slow = numbers.subscribe(2);
    subscription<int> quick = numbers.subscribe(2);
    for (int number = 0; number < 5; ++number) {
        numbers.publish(number);
        CHECK(run_task(context, quick.next()) == number);
    }
    CHECK(run_task(context, slow.next()) == 0);
    CHECK(run_task(context, slow.next()) == 1);
    CHECK_FALSE(run_task(context, slow.next()));
    CHECK(slow.lagged());
}

TEST_CASE_FIXTURE(manual_context, "a cancelled wait for a message loses none") {
    topic<int> numbers;
    subscription<int> reader = numbers.subscribe();
    started waiting{context, reader.next()};
    waiting.request_stop();
    CHECK_THROWS_AS(waiting.get(), cancelled);
    numbers.publish(7);
    CHECK(run_task(context, reader.next()) == 7);
}

TEST_CASE_FIXTURE(manual_context, "subscribers see the messages of several threads in one order") {
    topic<int> numbers;
    subscription<int> one = numbers.subscribe(400);
    subscription<int> other = numbers.subscribe(400);
    std::atomic<int> counter{0};
    const std::jthread publishers{[&] {
        from_threads(4, [&] {
            for (int turn = 0; turn < 100; ++turn) {
                numbers.publish(counter++);
            }
        });
    }};
    for (int count = 0; count < 400; ++count) {
        const std::optional<int> seen = run_task(context, one.next());
        REQUIRE(seen);
        REQUIRE(seen == run_task(context, other.next()));
    }
}

TEST_CASE_FIXTURE(manual_context, "a message to many subscribers leaves room for other jobs between them") {
    topic<int> numbers;
    int received = 0;
    const auto count_all = [&](subscription<int> reader) -> task<> {
        for (std::optional<int> next = co_await reader.next(); next && *next >= 0;
             next = co_await reader.next()) {
            ++received;
        }
    };
    for (int count = 0; count < 1000; ++count) {
        count_all(numbers.subscribe(8)).start(context.get_scheduler());
    }
    context.poll();
    numbers.publish(1);
    context.poll();
    CHECK((received > 0 && received < 100));

    // A publisher that is quicker than those slices must not make subscribers lag.
    for (int count = 1; count < 20; ++count) {
        numbers.publish(1);
        context.poll();
    }
    numbers.publish(-1);
    while (context.poll() > 0) {
    }
    CHECK(received == 20'000);
}

}  // namespace sluice::testing
