#include "transport/socket_buffer_meter.hpp"

#include <climits>

#include "transport/socket_tuning.hpp"

namespace sluice::detail {

void socket_buffer_meter::measure(socket_link& link, memory_account& account) {
    const int socket = link.socket.get();
    const socket_memory held = memory_of_socket(socket);
    const std::uint64_t most_received = std::clamp<std::uint64_t>(budget_->size() / 256, 131'072, INT_MAX);
    if (budget_->is_tight() && held.receive_buffer > most_received) {
        limit_received_bytes(socket, static_cast<int>(most_received));
    }
    const std::size_t bytes = held.received + held.unsent;
    if (bytes <= negligible_bytes && link.wanted.input) {
        forget(link);
        return;
    }
    load& found = loads_[&link];
    link.is_load_watched = true;
    found.link = &link;
    found.account = &account;
    found.share.resize(bytes, memory_use::sockets, account);
    found.unlink();
    watched_.push_back(found);
    start_timer();
}

void socket_buffer_meter::forget(socket_link& link) noexcept {
    if (link.is_load_watched) {
        link.is_load_watched = false;
        loads_.erase(&link);
    }
}

void socket_buffer_meter::start_timer() {
    if (!timer_.is_waiting()) {
        timer_.expire_after(std::chrono::milliseconds{budget_->is_tight() ? 20 : 100});
    }
}

void socket_buffer_meter::measure_watched() {
    constexpr int max_in_a_turn = 256;
    decltype(watched_) due;
    for (int count = 0; count < max_in_a_turn && !watched_.empty(); ++count) {
        due.splice(due.end(), watched_, watched_.begin());
    }
    while (!due.empty()) {
        measure(*due.front().link, *due.front().account);
    }
    if (!watched_.empty()) {
        start_timer();
    }
}

}  // namespace sluice::detail
