#include "transport/transport.hpp"

#include <algorithm>
#include <cassert>

#include <sluice/io/detail/socket_io.hpp>

#include "plumbing/read_batch.hpp"
#include "transport/send_file.hpp"

namespace sluice::detail {

void socket_link::on_ready(readiness ready) {
    if (ready.output && wanted.output) {
        on_sent(transport::send_now(*this));
    }
    if (ready.input && wanted.input) {
        carrier().receive_now(*this);
    }
}

void transport::update(socket_link& link) {
    poll(link, link.wanted);
}

void transport::close(socket_link& link) noexcept {
    stop_polling(link);
    link.socket = {};
    link.on_released();
}

void transport::close_and_keep(socket_link& link, std::shared_ptr<void> owner) noexcept {
    closing_.emplace(&link, std::move(owner));
    close(link);
}

void transport::let_go(const socket_link& link) {
    context_->post([last = std::move(closing_.extract(&link).mapped())] {});
}

void transport::poll(socket_link& link, readiness wanted) {
    link.is_polled ? poller_->change(link.socket.get(), link, wanted)
                   : poller_->add(link.socket.get(), link, wanted);
    link.is_polled = true;
}

void transport::stop_polling(socket_link& link) noexcept {
    if (link.is_polled) {
        poller_->remove(link.socket.get());
        link.is_polled = false;
    }
}

void transport::send(socket_link& link) {
    if (!link.is_in_write_batch) {
        writes_.push_back({&link, nullptr, 0});
        link.is_in_write_batch = true;
        if (!is_completing_) {
            schedule();
        }
    }
}

std::ptrdiff_t transport::send_now(socket_link& link, int flags) noexcept {
    if (!link.unsent || !link.socket || link.unsent->empty()) {
        return 0;
    }
    if (link.unsent->has_file()) {
        return send_with_file(link.socket.get(), *link.unsent);
    }
    // A socket can take megabytes at once, and copying them would hold up the other connections.
    constexpr std::size_t max_body_bytes_in_a_write = 524'288;
    std::array<std::string_view, 3> pieces = link.unsent->pieces();
    if (pieces[1].size() > max_body_bytes_in_a_write) {
        pieces = {pieces[0], pieces[1].substr(0, max_body_bytes_in_a_write), {}};
    }
    return send_some(link.socket.get(), pieces, flags);
}

void transport::receive_now(socket_link& link) {
    if (used_ > room_.size() - max_read_bytes) {
        complete();
    }
    if (link.wanted.input) {
        add_read({&link, room_.data() + used_, 0});
        const std::ptrdiff_t result =
            receive_some(link.socket.get(), {room_.data() + used_, read_size_for(link)});
        reads_.back().result = result;
        used_ += static_cast<std::size_t>(std::max<std::ptrdiff_t>(result, 0));
    }
}

void transport::add_read(const transfer& read) {
    schedule();
    reads_.push_back(read);
}

bool transport::has_read_from(const socket_link& link) const noexcept {
    return std::ranges::find(reads_, &link, &transfer::link) != reads_.end() ||
           std::ranges::find(reporting_, &link, &transfer::link) != reporting_.end();
}

bool transport::may_read_on(const socket_link& link, std::ptrdiff_t size) const noexcept {
    return std::cmp_greater_equal(size, read_size_for(link)) &&
           link.on_ring == socket_link::ring_receive::none &&
           std::ranges::count(reads_, &link, &transfer::link) +
                   std::ranges::count(reporting_, &link, &transfer::link) ==
               1;
}

void transport::complete() {
    assert(!is_completing_);
    is_completing_ = true;
    reporting_.swap(reads_);
    async::time_point last_write = reporting_.empty() ? async::time_point{} : context_->refresh_now();
    for (const read_batch batch; const transfer& read : reporting_) {
        if (!writes_.empty() && context_->recent_now() - last_write > max_write_delay) {
            write_all();
            last_write = context_->refresh_now();
        }
        read.link->on_received(read.bytes, read.result);
    }
    reuse_buffers(reporting_);
    reporting_.clear();
    used_ = 0;
    is_completing_ = false;
    write_all();
}

void transport::schedule() noexcept {
    if (!std::exchange(is_scheduled_, true)) {
        context_->get_scheduler().enqueue(job_);
    }
}

void transport::run() {
    is_scheduled_ = false;
    complete();
}

void transport::write_all() {
    for (transfer& write : writes_) {
        write.result = write.link->wanted.output ? 0 : send_now(*write.link);
    }
    for (const transfer& write : writes_) {
        write.link->is_in_write_batch = false;
        write.link->on_sent(write.result);
    }
    writes_.clear();
}

}  // namespace sluice::detail
