#include "transport/io_batch.hpp"

#include <sluice/io/detail/socket_io.hpp>

#include "transport/connection.hpp"

namespace sluice::detail {

void io_batch::make_room() {
    if (used_ > room_.size() - max_read_bytes) {
        complete();
    }
}

void io_batch::receive(connection& from, int socket) {
    schedule();
    transfer& read = reads_.emplace_back(transfer{&from, room_.data() + used_, 0});
    read.result = receive_some(socket, {room_.data() + used_, max_read_bytes});
    used_ += static_cast<std::size_t>(std::max<std::ptrdiff_t>(read.result, 0));
}

void io_batch::send(connection& to) {
    schedule();
    writes_.push_back({&to, nullptr, 0});
}

bool io_batch::has_read_from(const connection& peer) const noexcept {
    return std::ranges::find(reads_, &peer, &transfer::peer) != reads_.end();
}

[[gnu::flatten]] void io_batch::complete() {
    async::time_point last_write = reads_.empty() ? async::time_point{} : context_->refresh_now();
    for (const transfer& read : reads_) {
        if (!writes_.empty() && context_->recent_now() - last_write > max_write_delay) {
            write_all();
            last_write = context_->refresh_now();
        }
        read.peer->on_received(read.bytes, read.result);
    }
    reads_.clear();
    used_ = 0;
    write_all();
}

void io_batch::schedule() noexcept {
    if (!std::exchange(scheduled_, true)) {
        context_->get_scheduler().enqueue(job_);
    }
}

void io_batch::run() {
    complete();
    scheduled_ = false;
}

void io_batch::write_all() {
    for (transfer& write : writes_) {
        write.result = write.peer->write_batched();
    }
    for (const transfer& write : writes_) {
        write.peer->on_sent(write.result);
    }
    writes_.clear();
}

}  // namespace sluice::detail
