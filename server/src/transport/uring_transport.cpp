#include "transport/uring_transport.hpp"

#include <system_error>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sluice::detail {
namespace {

using ring_receive = socket_link::ring_receive;

constexpr std::uint64_t operation_bits = 0b111;
static_assert(alignof(socket_link) > operation_bits);

std::uint64_t user_data_for(auto operation, const socket_link* link) noexcept {
    return reinterpret_cast<std::uintptr_t>(link) | static_cast<std::uint64_t>(operation);
}

bool receives_on_ring(const socket_link& link) noexcept {
    return link.wanted.input && !link.reads_directly;
}

/// Empty unless the link may send, and has no large body or file. Those are worth a system call of their own.
std::string_view small_output_of(const socket_link& link) noexcept {
    const bool may_send = link.unsent && link.socket && !link.wanted.output;
    const std::string_view front = may_send ? link.unsent->pieces()[0] : "";
    return may_send && front.size() == link.unsent->size() ? front : "";
}

// ThreadSanitizer knows that a send happens before its receive, but only from system calls. Empty ones tell
// it what the ring does.
#ifdef __SANITIZE_THREAD__
void show_send_to_sanitizer(const socket_link& link) noexcept {
    ::send(link.socket.get(), "", 0, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void show_receive_to_sanitizer(const socket_link& link) noexcept {
    char none = 0;
    [[maybe_unused]] const auto size = ::read(link.socket.get(), &none, 0);
}
#else
void show_send_to_sanitizer(const socket_link&) noexcept {}
void show_receive_to_sanitizer(const socket_link&) noexcept {}
#endif

}  // namespace

uring_transport::uring_transport(async::io_context& context, std::unique_ptr<ring> own_ring)
    : transport{context, nullptr}, ring_{std::move(own_ring)} {
    poller_ = make_epoll_poller(context, [this](int set, async::detail::callback& delivery) {
        epoll_set_ = set;
        epoll_delivery_ = &delivery;
        must_watch_epoll_ = true;
    });
    wake_descriptor_ = take_over(context);
}

void uring_transport::update(socket_link& link) {
    const bool on_ring = receives_on_ring(link);
    if (on_ring && !link.wanted.output) {
        stop_polling(link);
    } else {
        transport::poll(link, {.input = link.wanted.input && !on_ring, .output = link.wanted.output});
    }
    if (on_ring != (link.on_ring == ring_receive::armed)) {
        note_change(link);
    }
}

void uring_transport::close(socket_link& link) noexcept {
    stop_polling(link);
    link.socket = {};  // The ring keeps the socket itself open until its receive has ended.
    note_change(link);
}

void uring_transport::receive_now(socket_link& link) {
    transport::receive_now(link);
    if (link.reads_directly && link.wanted.input && !link.prefers_large_reads &&
        std::cmp_less(reads_.back().result, ring::buffer_bytes)) {
        link.reads_directly = false;
        update(link);
    }
}

void uring_transport::note_change(socket_link& link) {
    if (!link.has_ring_change) {
        changed_.push_back(&link);
        link.has_ring_change = true;
        schedule();
    }
}

template <class Prepare>
void uring_transport::add_entry(operation what, const socket_link* link, Prepare prepare) {
    io_uring_sqe* entry = ring_->next_entry();
    for (; !entry; entry = ring_->next_entry()) {
        submit();
    }
    prepare(entry);
    io_uring_sqe_set_data64(entry, user_data_for(what, link));
}

void uring_transport::cancel(operation what, const socket_link* link) {
    add_entry(operation::other, nullptr,
              [&](io_uring_sqe* entry) { io_uring_prep_cancel64(entry, user_data_for(what, link), 0); });
}

void uring_transport::write_all() {
    for (const transfer& write : writes_) {
        socket_link& link = *write.link;
        link.is_in_write_batch = false;
        if (const std::string_view bytes = small_output_of(link); !bytes.empty()) {
            show_send_to_sanitizer(link);
            add_entry(operation::send, &link, [&](io_uring_sqe* entry) {
                io_uring_prep_send(entry, link.socket.get(), bytes.data(), bytes.size(),
                                   MSG_DONTWAIT | MSG_NOSIGNAL);
            });
            ++sends_in_flight_;
        } else {
            link.on_sent(link.wanted.output ? 0 : send_now(link));
        }
    }
    writes_.clear();
    prepare_changes();
    prepare_watches();
    if (!ring_->has_work()) {
        return;
    }
    const bool only_collects = !ring_->has_unsubmitted();
    has_completed_ = false;
    submit();
    if (ring_->has_work()) {
        if (only_collects && !has_completed_) {
            clear_stale_work_flag();
        }
        schedule();
    }
}

/// The kernel can leave its flag for deferred work set after that work is done, and the loop would then spin.
/// Only more such work clears it, and a timeout is some.
void uring_transport::clear_stale_work_flag() {
    static __kernel_timespec at_once{};
    add_entry(operation::other, nullptr,
              [](io_uring_sqe* entry) { io_uring_prep_timeout(entry, &at_once, 0, 0); });
}

void uring_transport::prepare_changes() {
    // A full queue is submitted on the way. What its completions change waits for the next turn.
    preparing_.swap(changed_);
    for (socket_link* const each : preparing_) {
        socket_link& link = *each;
        link.has_ring_change = false;
        if (link.on_ring == ring_receive::none && receives_on_ring(link)) {
            add_entry(operation::receive, &link, [&](io_uring_sqe* entry) {
                io_uring_prep_recv_multishot(entry, link.socket.get(), nullptr, 0, 0);
                entry->flags |= IOSQE_BUFFER_SELECT;
                entry->buf_group = ring::buffer_group;
            });
            link.on_ring = ring_receive::armed;
        } else if (link.on_ring == ring_receive::armed && !receives_on_ring(link)) {
            link.on_ring = ring_receive::cancelling;
            cancel(operation::receive, &link);
        } else if (link.on_ring == ring_receive::none && !link.socket) {
            link.on_released();
        }
    }
    preparing_.clear();
}

void uring_transport::prepare_watches() {
    if (owns_sleep_ && std::exchange(must_watch_wake_, false)) {
        add_entry(operation::watch_wake, nullptr, [this](io_uring_sqe* entry) {
            io_uring_prep_poll_multishot(entry, wake_descriptor_, POLLIN);
        });
    }
    if (std::exchange(must_watch_epoll_, false)) {
        add_entry(operation::watch_epoll, nullptr,
                  [this](io_uring_sqe* entry) { io_uring_prep_poll_add(entry, epoll_set_, POLLIN); });
    }
}

void uring_transport::submit() {
    do {
        ring_->submit();
        take_completions();
    } while (sends_in_flight_ > 0 || ring_->has_unsubmitted() || ring_->has_overflowed());
}

void uring_transport::take_completions() {
    ring_->for_each_completion([this](const io_uring_cqe& completion) {
        has_completed_ = true;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives back what `user_data_for` made
        auto* const link = reinterpret_cast<socket_link*>(completion.user_data & ~operation_bits);
        switch (static_cast<operation>(completion.user_data & operation_bits)) {
            case operation::receive:
                on_receive_completion(*link, completion);
                break;
            case operation::send:
                --sends_in_flight_;
                link->on_sent(completion.res);
                break;
            case operation::watch_wake:
                must_watch_wake_ = (completion.flags & IORING_CQE_F_MORE) == 0;
                break;
            case operation::watch_epoll:
                context_->get_scheduler().enqueue(*epoll_delivery_);
                break;
            case operation::other:
                break;
        }
    });
}

void uring_transport::on_receive_completion(socket_link& link, const io_uring_cqe& completion) {
    const char* const bytes = ring_->buffer_of(completion);
    const bool has_no_buffer = completion.res == -ENOBUFS;
    if (link.socket && !has_no_buffer && completion.res != -ECANCELED) {
        show_receive_to_sanitizer(link);
        add_read({&link, bytes, completion.res});
    } else {
        ring_->give_back(bytes);
    }
    if ((completion.flags & IORING_CQE_F_MORE) == 0) {
        link.on_ring = ring_receive::none;
        note_change(link);
    }
    if (completion.res == 0) {
        link.reads_directly = true;  // A new receive would only find the end again.
    } else if ((has_no_buffer || std::cmp_equal(completion.res, ring::buffer_bytes)) && link.socket &&
               !link.reads_directly) {
        link.reads_directly = true;
        try {
            update(link);
        } catch (const std::system_error& failure) {
            add_read({&link, nullptr, -failure.code().value()});
        }
    }
}

void uring_transport::reuse_buffers(std::span<const transfer> reads) noexcept {
    for (const transfer& read : reads) {
        ring_->give_back(read.bytes);
    }
}

bool uring_transport::poll() {
    const bool has_work = ring_->has_work() || (must_watch_wake_ && owns_sleep_) || must_watch_epoll_;
    if (has_work) {
        write_all();
    }
    return has_work;
}

void uring_transport::sleep(std::optional<async::duration> longest) {
    prepare_watches();
    ring_->wait(longest);
    take_completions();
    if (ring_->has_overflowed()) {
        submit();
    }
}

void uring_transport::lend_sleep(bool is_lent) {
    owns_sleep_ = !is_lent;
    if (is_lent) {
        cancel(operation::watch_wake);
        write_all();
    }
    ring_->notify(wake_descriptor_, is_lent);
}

}  // namespace sluice::detail
