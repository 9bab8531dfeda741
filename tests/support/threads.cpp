#include "support/threads.hpp"

#include <array>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include <pthread.h>

namespace sluice::testing {

void gate::pass() {
    std::unique_lock lock{mutex_};
    ++arrivals_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return open_; });
}

void gate::open() {
    const std::scoped_lock lock{mutex_};
    open_ = true;
    changed_.notify_all();
}

void gate::wait_for_arrivals(std::size_t count) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return arrivals_ >= count; });
}

void from_threads(std::size_t count, const std::function<void()>& body) {
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) {
        thread = std::jthread{body};
    }
}

void wait_until(const std::function<bool()>& done) {
    const auto too_late = std::chrono::steady_clock::now() + std::chrono::seconds{20};
    for (std::chrono::microseconds pause{100}; !done();
         pause = std::min<std::chrono::microseconds>(pause * 5 / 4, std::chrono::milliseconds{10})) {
        if (std::chrono::steady_clock::now() > too_late) {
            throw std::runtime_error{"what the test waits for did not happen"};
        }
        // Yielding would not do: it leaves a niced worker almost no time.
        std::this_thread::sleep_for(pause);
    }
}

void wait_for_stop(const std::stop_token& stop) {
    gate stopped;
    const std::stop_callback opener{stop, [&stopped] { stopped.open(); }};
    stopped.pass();
}

std::string own_thread_name() {
    std::array<char, 32> name{};
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
    return name.data();
}

}  // namespace sluice::testing
