#include <sluice/async/timer.hpp>
#include <sluice/executor/executor.hpp>
#include <sluice/server/detail/body_source.hpp>

namespace sluice::detail {

namespace {

task<body_source::piece> produce_on_executor(body_source::plain_producer& producer) {
    // The response has begun, so a full queue can only delay the rest of it.
    constexpr std::chrono::milliseconds pause{20};
    for (bool called = false;;) {
        try {
            co_return co_await producer.runs_on->run([&] {
                called = true;
                return producer.produce();
            });
        } catch (const overloaded&) {
            if (called) {
                throw;
            }
        }
        co_await sleep_for(pause);
    }
}

}  // namespace

task<body_source::piece> body_source::next() {
    if (auto* const plain = std::get_if<plain_producer>(&content)) {
        if (plain->runs_on) {
            co_return co_await produce_on_executor(*plain);
        }
        co_return plain->produce();
    }
    if (auto* const coroutine = std::get_if<async_producer>(&content)) {
        co_return co_await coroutine->produce();
    }
    // An upgrade gets here only if middleware has changed the status of the 101.
    co_return file() ? file()->read() : std::nullopt;
}

void body_source::produce_on(executor& target) noexcept {
    if (auto* const plain = std::get_if<plain_producer>(&content)) {
        plain->runs_on = &target;
    }
}

}  // namespace sluice::detail
