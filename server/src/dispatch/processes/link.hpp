#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/async/tcp.hpp>
#include <sluice/io/detail/descriptor.hpp>

// Messages between the server and a worker process, over a pair of stream sockets.

namespace sluice::detail {

/// docs/architecture.md says which link carries each, and in which order.
enum class message_kind : std::uint16_t {
    // To a worker.
    job,
    pull,
    settings,
    stop,
    close,
    // From a worker.
    ready,
    answer,
    piece,
    rest,
    end,
    failure,
    // Either way: a question, and its reply.
    turn,
    question,
};

struct message {
    message_kind kind{};
    std::string head{};
    /// Apart from the head, so that a large one is never copied.
    std::string body{};
    descriptor file{};
};

struct message_view {
    message_kind kind{};
    std::string_view head{};
    std::string_view body{};
    const descriptor* file = nullptr;
};

struct link_closed : std::runtime_error {
    link_closed() : std::runtime_error{"the other process has ended"} {}
};

/// Both ends are closed on `exec`. Throws `std::system_error`.
[[nodiscard]] std::pair<descriptor, descriptor> make_socket_pair();

/// For one thread at a time. Its members throw `link_closed`, and what `on_wait` throws, after which the link
/// is of no use.
class blocking_link {
public:
    using waiting = std::function<void()>;

    /// With one socket for both directions, a thread that waits is also woken each time that the other end
    /// reads.
    explicit blocking_link(descriptor in, descriptor out = {}) noexcept
        : in_{std::move(in)}, out_{std::move(out)} {}

    /// From now on, `on_wait` is called each time that nothing has moved for that long.
    void wake_every(std::chrono::microseconds interval) const noexcept;
    void send(const message_view& sent, const waiting& on_wait = {});
    [[nodiscard]] message receive(const waiting& on_wait = {});
    /// Sends an empty message, and waits for another. It is safe in a signal handler, and ignores failures.
    void ping(message_kind kind) const noexcept;
    /// Safe from any thread.
    void shut_down() const noexcept;
    /// Once the other process has ended: whether it had not read all that was sent. It needs an `out`.
    [[nodiscard]] bool was_left_unread() const noexcept;

private:
    void read(std::span<char> into, const waiting& on_wait);
    void read(std::string& into, std::size_t size, const waiting& on_wait);
    [[nodiscard]] std::size_t read_some(std::span<char> into, const waiting& on_wait);

    [[nodiscard]] int out() const noexcept { return (out_ ? out_ : in_).get(); }

    descriptor in_;
    descriptor out_;
    bool is_sending_ = false;
    std::string buffer_;
    std::string_view unread_;
    std::deque<descriptor> files_;
};

/// The same for an event loop, without files. It belongs to the loop's thread.
class async_link {
public:
    async_link(async::io_context& loop, descriptor socket);

    [[nodiscard]] static std::string encode(const message_view& sent);
    /// For one or more results of `encode`, which must outlive the wait.
    task<> send(std::string_view encoded) { return stream_.write(encoded); }
    task<message> receive();

private:
    task<> read(std::span<char> into);

    tcp_stream stream_;
};

}  // namespace sluice::detail
