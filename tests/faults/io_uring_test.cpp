#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <thread>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <sluice/async/asio.hpp>

#include "server_support/test_server.hpp"
#include "support/thread_ration.hpp"
#include "transport/uring_transport.hpp"

namespace sluice::testing {
namespace {

bool kernel_allows_io_uring() {
    bool allows = true;
    std::jthread{[&] {
        try {
            const detail::ring trial;
        } catch (const std::system_error&) {
            allows = false;
        }
    }}.join();
    return allows;
}

bool kernel_has_seccomp() {
    return ::prctl(PR_GET_SECCOMP) >= 0;
}

/// Runs `body` on a thread for which that system call fails, as it does for all the threads that it starts.
void with_failing_call(unsigned call, unsigned error, const std::function<void()>& body) {
    from_threads(1, [&] {
        std::array<sock_filter, 4> filter{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                           {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call},
                                           {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error},
                                           {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
        const sock_fprog program{filter.size(), filter.data()};
        CHECK(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        CHECK(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
        body();
    });
}

void expect_fallback(unsigned call, unsigned error, const char* cause) {
    with_failing_call(call, error, [cause] {
        test_server usual;
        CHECK(usual.fetch("/hello").body == "hello");
        CHECK(usual.logged.text().starts_with("info: the transport is epoll, because"));
        CHECK(usual.logged.count(cause) == 1);
        test_server by_name{{{"server.transport", "io_uring"}}};
        CHECK_THROWS_WITH_AS(by_name.start(), doctest::Contains{cause}, config_error);
    });
}

TEST_CASE("where io_uring is refused, the default is epoll, and asking for io_uring gives the cause" *
          doctest::skip(!kernel_has_seccomp())) {
    expect_fallback(SYS_io_uring_setup, EPERM, "seccomp");
    expect_fallback(SYS_io_uring_setup, ENOSYS, "Linux 6.1");
    expect_fallback(SYS_io_uring_setup, ENOMEM, "ulimit -l");
}

TEST_CASE("a filter that forbids only the later calls is noticed too" *
          doctest::skip(!kernel_allows_io_uring())) {
    expect_fallback(SYS_io_uring_register, EPERM, "io_uring_register");
    expect_fallback(SYS_io_uring_enter, EPERM, "io_uring_enter");
}

TEST_CASE("io_uring is the default, but is not printed as the setting" *
          doctest::skip(!kernel_allows_io_uring())) {
    test_server server;
    server.start();
    CHECK(server.logged.text() == "info: the transport is io_uring");
    CHECK(server.settings().to_toml().find("io_uring") == std::string::npos);
}

TEST_CASE("without I/O threads of its own, a server uses epoll") {
    test_server usual{{{"server.io_threads", 0}}};
    usual.start();
    CHECK(usual.logged.count("the transport is epoll") == 1);
    test_server by_name{{{"server.io_threads", 0}, {"server.transport", "io_uring"}}};
    CHECK_THROWS_WITH_AS(by_name.start(), doctest::Contains{"server.io_threads is 0"}, config_error);
}

TEST_CASE("a server that cannot start the thread that makes its rings says so") {
    test_server server;
    const thread_ration none{0};
    CHECK_THROWS_WITH(server.start(), doctest::Contains{"sluice-rings"});
}

/// Sends back what it receives, and closes at the end of its input.
class echo_link final : public detail::socket_link {
public:
    echo_link(detail::transport& owner, int connected, std::function<void()> released)
        : socket_link{detail::descriptor{connected}}, owner_{&owner}, released_{std::move(released)} {
        unsent = std::make_unique<detail::output_queue>();
    }

private:
    [[nodiscard]] detail::transport& carrier() const noexcept override { return *owner_; }
    void on_received(const char* bytes, std::ptrdiff_t result) noexcept override {
        if (result > 0) {
            unsent->tail().append({bytes, static_cast<std::size_t>(result)});
            owner_->send(*this);
        } else if (result == 0 && std::exchange(wanted.input, false)) {
            owner_->close(*this);
        }
    }
    void on_sent(std::ptrdiff_t result) noexcept override {
        unsent->consume(static_cast<std::size_t>(result));
    }
    void on_released() override { released_(); }

    detail::transport* owner_;
    std::function<void()> released_;
};

TEST_CASE("full submission and completion queues lose nothing" * doctest::skip(!kernel_allows_io_uring())) {
    from_threads(1, [] {
        async::io_context loop;
        detail::uring_transport carrier{loop, std::make_unique<detail::ring>(2)};
        std::deque<echo_link> links;
        std::deque<detail::descriptor> clients;
        std::size_t released = 0;
        for (int count = 0; count < 300; ++count) {
            std::array<int, 2> ends{};
            CHECK(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
            if (count % 4 == 0) {
                clients.emplace_back(ends[0]);
            } else {
                ::close(ends[0]);  // Its receive ends as soon as it is submitted.
            }
            carrier.update(links.emplace_back(carrier, ends[1], [&] {
                if (++released == links.size()) {
                    loop.stop();
                }
            }));
        }
        const auto from_each_client = [&](const auto& action) {
            std::ranges::for_each(clients, action, &detail::descriptor::get);
            for (int turn = 0; turn < 100; ++turn) {
                loop.poll();
            }
        };
        from_each_client([](int) {});
        from_each_client([](int client) { CHECK(::send(client, "ab", 2, 0) == 2); });
        from_each_client([](int client) { CHECK(::send(client, "cd", 2, 0) == 2); });
        from_each_client([](int client) { ::shutdown(client, SHUT_WR); });
        loop.run();
        from_each_client([](int client) {
            std::array<char, 8> room{};
            CHECK(::recv(client, room.data(), room.size(), 0) == 4);
            CHECK(std::string_view{room.data()} == "abcd");
        });
    });
}

TEST_CASE("the ring gets the sleep back from Asio, which still runs what other threads post" *
          doctest::skip(!kernel_allows_io_uring())) {
    std::atomic<boost::asio::io_context*> lent{nullptr};
    std::atomic<pid_t> thread{0};
    test_server server;
    server.get("/asio", [&]() -> task<> {
        thread = ::gettid();
        lent = &async::io_context::current().asio();
        boost::asio::steady_timer timer{*lent, 1ms};
        co_await timer.async_wait(async::use_task);
    });
    CHECK(server.fetch("/asio").status == 204);
    const auto sleeps_in_ring = [&] {
        long call = -1;
        std::ifstream{"/proc/self/task/" + std::to_string(thread) + "/syscall"} >> call;
        return call == SYS_io_uring_enter || !std::filesystem::exists("/proc/self/syscall");
    };
    wait_until(sleeps_in_ring);
    std::atomic<bool> has_run{false};
    boost::asio::post(*lent, [&] { has_run = true; });
    wait_until([&] { return has_run.load(); });
    CHECK(server.fetch("/hello").status == 200);
    wait_until(sleeps_in_ring);
}

}  // namespace
}  // namespace sluice::testing
