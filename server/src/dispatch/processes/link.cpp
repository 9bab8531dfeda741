#include "dispatch/processes/link.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <sluice/async/detail/stream_access.hpp>

namespace sluice::detail {

namespace {

/// Both ends are the same program, so it travels as it is.
struct frame {
    message_kind kind{};
    std::uint16_t files = 0;
    std::uint32_t head_size = 0;
    std::uint64_t body_size = 0;

    [[nodiscard]] static frame of(const message_view& sent) noexcept {
        return {sent.kind, static_cast<std::uint16_t>(sent.file ? 1 : 0),
                static_cast<std::uint32_t>(sent.head.size()), sent.body.size()};
    }
    [[nodiscard]] std::span<char> bytes() noexcept { return {reinterpret_cast<char*>(this), sizeof(frame)}; }
};

struct room_for_file {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> bytes{};

    void lend_to(msghdr& header) noexcept {
        header.msg_control = bytes.data();
        header.msg_controllen = bytes.size();
    }
};

iovec as_iovec(std::string_view bytes) noexcept {
    return {const_cast<char*>(bytes.data()), bytes.size()};
}

/// After a call that has moved nothing.
void wait_or_throw(const blocking_link::waiting& on_wait) {
    if (errno == EPIPE || errno == ECONNRESET) {
        throw link_closed{};
    }
    if (errno != EAGAIN && errno != EINTR) {
        throw std::system_error{errno, std::generic_category(), "cannot reach the other process"};
    }
    if (on_wait) {
        on_wait();
    }
}

}  // namespace

std::pair<descriptor, descriptor> make_socket_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw std::system_error{errno, std::generic_category(), "cannot make a pair of sockets"};
    }
    return {descriptor{ends[0]}, descriptor{ends[1]}};
}

void blocking_link::wake_every(std::chrono::microseconds interval) const noexcept {
    const timeval timeout{0, static_cast<suseconds_t>(interval.count())};
    ::setsockopt(in_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    ::setsockopt(out(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

void blocking_link::send(const message_view& sent, const waiting& on_wait) {
    is_sending_ = true;
    frame start = frame::of(sent);
    std::array parts{iovec{&start, sizeof start}, as_iovec(sent.head), as_iovec(sent.body)};
    msghdr header{};
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
    room_for_file control;
    if (sent.file) {
        control.lend_to(header);
        cmsghdr& rights = *reinterpret_cast<cmsghdr*>(control.bytes.data());
        rights.cmsg_len = CMSG_LEN(sizeof(int));
        rights.cmsg_level = SOL_SOCKET;
        rights.cmsg_type = SCM_RIGHTS;
        const int number = sent.file->get();
        std::memcpy(CMSG_DATA(&rights), &number, sizeof number);
    }
    while (std::ranges::any_of(parts, [](const iovec& each) { return each.iov_len > 0; })) {
        const ssize_t count = ::sendmsg(out(), &header, MSG_NOSIGNAL);
        if (count < 0) {
            wait_or_throw(on_wait);
            continue;
        }
        header.msg_controllen = 0;
        for (auto left = static_cast<std::size_t>(count); iovec & each : parts) {
            const std::size_t done = std::min(left, each.iov_len);
            each = {static_cast<char*>(each.iov_base) + done, each.iov_len - done};
            left -= done;
        }
    }
    is_sending_ = false;
}

message blocking_link::receive(const waiting& on_wait) {
    frame start;
    read(start.bytes(), on_wait);
    message received{start.kind};
    read(received.head, start.head_size, on_wait);
    read(received.body, start.body_size, on_wait);
    if (start.files > 0 && !files_.empty()) {
        received.file = std::move(files_.front());
        files_.pop_front();
    }
    return received;
}

void blocking_link::read(std::string& into, std::size_t size, const waiting& on_wait) {
    // `resize` fills with zeros, which costs little if they are still in the cache when they are replaced.
    constexpr std::size_t step = 262'144;
    into.reserve(size);
    for (std::size_t done = 0; done < size; done = into.size()) {
        into.resize(std::min(size, done + step));
        read(std::span{into}.subspan(done), on_wait);
    }
}

void blocking_link::read(std::span<char> into, const waiting& on_wait) {
    constexpr std::size_t buffer_bytes = 16'384;
    while (!into.empty()) {
        if (unread_.empty() && into.size() >= buffer_bytes) {
            into = into.subspan(read_some(into, on_wait));
            continue;
        }
        if (unread_.empty()) {
            buffer_.resize(buffer_bytes);
            unread_ = {buffer_.data(), read_some(buffer_, on_wait)};
        }
        const std::size_t count = unread_.copy(into.data(), into.size());
        unread_.remove_prefix(count);
        into = into.subspan(count);
    }
}

std::size_t blocking_link::read_some(std::span<char> into, const waiting& on_wait) {
    for (;; wait_or_throw(on_wait)) {
        iovec room{into.data(), into.size()};
        msghdr header{};
        header.msg_iov = &room;
        header.msg_iovlen = 1;
        room_for_file control;
        control.lend_to(header);
        const ssize_t count = ::recvmsg(in_.get(), &header, MSG_CMSG_CLOEXEC);
        if (count == 0) {
            throw link_closed{};
        }
        if (count < 0) {
            continue;
        }
        // A process that has too many files open gets none.
        if (const cmsghdr* const rights = CMSG_FIRSTHDR(&header);
            rights || (header.msg_flags & MSG_CTRUNC) != 0) {
            int number = -1;
            if (rights) {
                std::memcpy(&number, CMSG_DATA(rights), sizeof number);
            }
            files_.emplace_back(number);
        }
        return static_cast<std::size_t>(count);
    }
}

void blocking_link::ping(message_kind kind) const noexcept {
    frame empty{kind};
    ::send(out(), &empty, sizeof empty, MSG_NOSIGNAL);
    while (::recv(in_.get(), &empty, sizeof empty, MSG_WAITALL) < 0 && errno == EINTR) {
    }
}

void blocking_link::shut_down() const noexcept {
    ::shutdown(in_.get(), SHUT_RDWR);
    ::shutdown(out(), SHUT_RDWR);
}

/// Closing a socket that has unread data resets its peer. A process that it has forked may still hold it
/// open.
bool blocking_link::was_left_unread() const noexcept {
    int queued = 0;
    ::ioctl(out(), SIOCOUTQ, &queued);
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(out(), SOL_SOCKET, SO_ERROR, &error, &size);
    return is_sending_ || queued > 0 || error == ECONNRESET;
}

async_link::async_link(async::io_context& loop, descriptor socket)
    : stream_{async::detail::stream_access::adopt(loop, socket.get())} {
    socket.release();
}

std::string async_link::encode(const message_view& sent) {
    frame start = frame::of(sent);
    std::string bytes{start.bytes().data(), sizeof start};
    bytes.append(sent.head).append(sent.body);
    return bytes;
}

task<message> async_link::receive() {
    frame start;
    co_await read(start.bytes());
    message received{start.kind, std::string(start.head_size, '\0'), std::string(start.body_size, '\0')};
    co_await read(received.head);
    co_await read(received.body);
    co_return received;
}

task<> async_link::read(std::span<char> into) {
    while (!into.empty()) {
        const std::size_t count = co_await stream_.read_some(into);
        if (count == 0) {
            throw link_closed{};
        }
        into = into.subspan(count);
    }
}

}  // namespace sluice::detail
