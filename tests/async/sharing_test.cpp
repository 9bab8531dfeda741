#include <algorithm>
#include <array>
#include <csignal>
#include <latch>
#include <thread>
#include <vector>

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/async/detail/combining_mutex.hpp>

namespace sluice::async::detail {
namespace {

struct numbered_node {
    int number = 0;
    numbered_node* next = nullptr;
};

std::vector<int> numbers_from(numbered_node* first) {
    std::vector<int> numbers;
    for_each_node(first, [&](const numbered_node& each) { numbers.push_back(each.number); });
    return numbers;
}

template <class Work>
void on_four_threads(Work work) {
    std::array<std::jthread, 4> threads;
    for (std::size_t index = 0; index < threads.size(); ++index) {
        threads[index] = std::jthread{work, index};
    }
}

TEST_CASE("an inbox gives its nodes in order, and takes none while it is closed") {
    std::array<numbered_node, 3> nodes{{{1}, {2}, {3}}};
    inbox<numbered_node> box;
    CHECK(!box.try_open());
    box.push(nodes[0]);
    box.push(nodes[1]);
    CHECK(!box.try_close());
    CHECK(numbers_from(box.newest()) == std::vector{2, 1});
    CHECK(numbers_from(box.close()) == std::vector{1, 2});
    CHECK(!box.try_push(nodes[2]));
    CHECK(box.try_open(&nodes[2]));
    CHECK(numbers_from(box.take()) == std::vector{3});
    CHECK(box.try_close());
}

TEST_CASE("work for a combining mutex that is held does not wait, and is done in order before the release") {
    combining_mutex mutex;
    std::vector<int> done;
    mutex.lock();
    std::thread{[&] {
        mutex.run([&] { done.push_back(1); });
        mutex.run([&] { done.push_back(2); });
    }}.join();
    CHECK(done.empty());
    mutex.unlock();
    CHECK(done == std::vector{1, 2});
}

TEST_CASE("a combining mutex loses no work among threads that wait and threads that do not") {
    combining_mutex mutex;
    int count = 0;
    on_four_threads([&](std::size_t index) {
        for (int round = 0; round < 5000; ++round) {
            if (index % 2 == 0) {
                mutex.run([&] { ++count; });
            } else {
                const std::scoped_lock lock{mutex};
                ++count;
            }
        }
    });
    CHECK(count == 20'000);
}

TEST_CASE("readers of an atomic_shared never see an older value again") {
    atomic_shared<int> value{std::make_shared<int>(0)};
    std::atomic<bool> went_back{false};
    on_four_threads([&](std::size_t index) {
        for (int round = 1, last = 0; round <= 2000; ++round) {
            if (index == 0) {
                value.store(std::make_shared<int>(round));
            } else if (const int seen = *value.load(); seen < std::exchange(last, seen)) {
                went_back = true;
            }
        }
    });
    CHECK(!went_back);
    CHECK(*value.load() == 2000);
}

TEST_CASE("threads that make a lazy object together all get the same one") {
    const lazy<std::size_t> shared;
    std::latch all_are_making{4};
    std::array<const std::size_t*, 4> got{};
    on_four_threads([&](std::size_t index) {
        got[index] = &shared.get([&] {
            all_are_making.arrive_and_wait();
            return std::make_unique<std::size_t>(index);
        });
    });
    CHECK(std::ranges::count(got, got[0]) == 4);
}

#ifndef NDEBUG
template <class Mutex>
bool aborts_when_locked_by(thread_role first, thread_role second) {
    const pid_t child = ::fork();
    if (child == 0) {
        const rlimit no_core{};
        ::setrlimit(RLIMIT_CORE, &no_core);
        ::close(STDERR_FILENO);
        std::signal(SIGABRT, SIG_DFL);
        Mutex mutex;
        for (const thread_role role : {first, second}) {
            const role_scope scope{role};
            const std::scoped_lock lock{mutex};
        }
        ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    return WIFSIGNALED(status);
}

TEST_CASE_TEMPLATE("a debug build fails if an I/O thread waits for a lock that a worker has held", Mutex,
                   checked_mutex, combining_mutex) {
    CHECK(aborts_when_locked_by<Mutex>(thread_role::worker, thread_role::io));
    CHECK(aborts_when_locked_by<Mutex>(thread_role::io, thread_role::worker));
    CHECK(!aborts_when_locked_by<Mutex>(thread_role::io, thread_role::other));
    CHECK(!aborts_when_locked_by<Mutex>(thread_role::other, thread_role::worker));
}
#endif

}  // namespace
}  // namespace sluice::async::detail
