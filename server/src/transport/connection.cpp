#include "transport/connection.hpp"

#include <sluice/io/detail/socket_io.hpp>

#include "http/caller.hpp"
#include "transport/send_file.hpp"
#include "transport/socket_tuning.hpp"

namespace sluice::detail {

namespace {

/// Most of it is the kernel's, which a container is charged for.
constexpr std::int64_t connection_bytes = 4096;

/// Evictions come after the turn's reads, of which there can be thousands.
bool cannot_wait_for_eviction(memory_account& account) noexcept {
    const memory_budget& budget = account.budget();
    if (!budget.is_tight()) {
        return false;
    }
    const std::uint64_t used = budget.used();
    const std::uint64_t size = budget.size();
    return used > size + size / 2 || (used > size + size / 8 && budget.held_by(account.payer()) > size / 2);
}

}  // namespace

connection::connection(connection_set& owner, descriptor connected, const protocol_factory& make_protocol)
    : socket_link{std::move(connected)}, memory_account{*owner.ledger_}, owner_{&owner} {
    peer.address = ip_address::of_peer(socket.get());
    owner.timeouts_.start(*this, timeout_kind::request);
    protocol_ = make_protocol(*this);
    carrier().update(*this);
    add(memory_use::connections, connection_bytes);
    if (protocol_) {
        owner.limit_->add();
    } else {
        ++owner.refusing_;
    }
}

connection::~connection() {
    unsent.reset();  // Before its account.
    add(memory_use::connections, -connection_bytes);
}

template <class Action>
void connection::guarded(Action action) noexcept {
    try {
        action();
    } catch (...) {
        owner_->context_->get_scheduler().log().error("closing a connection: " +
                                                      async::detail::describe(std::current_exception()));
        close();
    }
}

output_queue& connection::output() {
    if (!unsent) {
        unsent = owner_->outputs_->take();
    }
    return *unsent;
}

bool connection::flush() {
    if (unsent && unsent->size() >= output_queue::large) {
        return flush_now();  // Batching saves it nothing, and the next response can reuse its memory.
    }
    if (unsent && !blocked()) {
        carrier().send(*this);
    }
    return !blocked();
}

bool connection::flush_now() {
    if (!blocked()) {
        if (budget().is_tight() && unsent && unsent->size() >= output_queue::large) {
            keep_socket_queue_short();
        }
        // The last bytes wait for `linger`, and share a packet with the FIN.
        after_write(transport::send_now(*this, finishing_ ? MSG_MORE : 0));
    }
    return !blocked();
}

void connection::flush_later() {
    if (!blocked()) {
        want({.input = wanted.input, .output = true});
        wait_for_room(true);
    }
}

bool connection::sends_files() const noexcept {
    return can_send_files;
}

void connection::set_reading(bool reading) {
    want({.input = (reading || finishing_) && !input_ended_, .output = wanted.output});
    if (!wanted.input && !input_ended_ && socket && !is_load_watched) {
        measure_socket();
    }
}

void connection::set_timeout(timeout_kind what) {
    if (!blocked() && !finishing_) {
        owner_->timeouts_.start(*this, what);
    }
}

void connection::finish() {
    if (finishing_) {
        return;
    }
    finishing_ = true;
    if (flush_now()) {
        linger();
    }
    set_reading(true);
}

void connection::close() noexcept {
    if (socket) {
        unlink();
        wanted = {};
        owner_->loads_.forget(*this);
        if (protocol_) {
            owner_->limit_->remove();
        } else {
            --owner_->refusing_;
        }
        if (counts_for_client_) {
            owner_->limit_->remove_for(peer.address);
        }
        carrier().close(*this);
    }
}

void connection::abort() noexcept {
    if (socket) {
        reset_on_close(socket.get());
        close();
    }
}

void connection::log_close(close_cause cause, std::string_view reason) {
    if (!is_evicted_) {  // Its protocol would blame a timeout.
        owner_->log_.write(peer.address, cause, reason);
    }
}

void connection::keep_socket_queue_short() noexcept {
    if (!has_short_queue_) {
        has_short_queue_ = true;
        limit_unsent_bytes(socket.get(), 2 * output_queue::large);
    }
}

std::uint64_t connection::first_payer() const noexcept {
    return client_id_of(peer.address);
}

void connection::evict_for_memory() {
    if (socket) {
        log_close(close_cause::memory, memory_close_reason);
        abort();
    }
}

void connection::note_traffic(std::size_t bytes) {
    const std::size_t units = unmeasured_traffic_ + (bytes + 63) / 64;
    unmeasured_traffic_ = static_cast<std::uint16_t>(units);
    if (units >= std::min<std::size_t>(owner_->loads_.bytes_between_measurements() / 64, UINT16_MAX)) {
        measure_socket();
    }
}

void connection::measure_socket() {
    unmeasured_traffic_ = 0;
    if (!socket) {
        return;
    }
    owner_->loads_.measure(*this, memory());
    if (is_load_watched && budget().is_tight()) {
        keep_socket_queue_short();
    }
}

bool connection::admit_client() {
    charge_to(first_payer());  // A proxy may have named it since.
    connection_limit& limit = *owner_->limit_;
    if (!limit.counts(peer.address)) {
        return true;
    }
    if (limit.is_reached_by(peer.address) && !owner_->evict_idle(this)) {
        refuse_connection(*this, close_cause::client_limit,
                          "the client has too many connections (limits.connections_per_client)");
        return false;
    }
    limit.add_for(peer.address);
    counts_for_client_ = true;
    return true;
}

bool connection::has_unread_input() const noexcept {
    char next = 0;
    return still_sending_ || ::recv(socket.get(), &next, 1, MSG_PEEK) > 0;
}

void connection::evict(std::string_view reason) {
    log_close(close_cause::idle, reason);
    is_evicted_ = true;
    owner_->timeouts_.start(*this, timeout_kind::progress);  // So that it is not chosen again.
    guarded([this] { finishing_ ? close() : protocol_->on_timeout(); });
}

void connection::on_grace_end() {
    guarded([this] {
        if (socket && !finishing_) {
            protocol_->on_grace_end();
        }
    });
}

void connection::on_server_stop(bool is_idle) {
    if (was_told_to_stop_) {
        return;
    }
    was_told_to_stop_ = true;
    expects_no_input_ = is_idle;
    guarded([this] {
        if (socket && !finishing_) {
            protocol_->on_server_stop();
        } else if (!blocked() && !still_sending_) {
            close();
        }
    });
}

void connection::on_timeout() {
    guarded([this] {
        if (blocked()) {
            check_reader();
        } else if (!finishing_) {
            protocol_->on_timeout();
        } else if ((still_sending_ || is_still_delivering()) && ++linger_rounds_ != 0 &&
                   linger_rounds_ * timeouts::linger < owner_->limits_->body_timeout) {
            still_sending_ = false;
            owner_->timeouts_.start(*this, timeout_kind::close);
        } else {
            close();
        }
    });
}

void connection::on_received(const char* bytes, std::ptrdiff_t result) noexcept {
    guarded([&] {
        if (is_fatal(result) || !socket) {
            close();
        } else if (result > 0 && finishing_) {
            still_sending_ = true;
            note_traffic(static_cast<std::size_t>(result));
        } else if (std::cmp_greater(result, negligible_bytes) && cannot_wait_for_eviction(memory())) {
            evict_for_memory();
        } else if (result > 0) {
            const auto size = static_cast<std::size_t>(result);
            // A client that asks again has usually read its last answer, which must not count against it.
            is_load_watched ? measure_socket() : note_traffic(size);
            protocol_->on_input({bytes, size});
        } else if (result == 0 && !input_ended_) {
            on_input_end();
        }
    });
}

void connection::on_input_end() {
    input_ended_ = true;
    if (!finishing_) {
        protocol_->on_input_end();
    } else if (!blocked()) {
        close();
    }
    set_reading(false);  // Last, as a socket that is closed by now needs no system call for it.
}

void connection::on_sent(std::ptrdiff_t result) noexcept {
    guarded([&] {
        const bool was_blocked = wanted.output;
        after_write(result);
        if (was_blocked && !blocked()) {
            finishing_ ? linger() : protocol_->on_drained();
        }
    });
}

void connection::after_write(std::ptrdiff_t sent) {
    if (is_fatal(sent)) {
        close();
    }
    if (!unsent || !socket) {
        return;
    }
    unsent->consume(static_cast<std::size_t>(std::max<std::ptrdiff_t>(sent, 0)));
    const bool was_blocked = wanted.output;
    want({.input = wanted.input, .output = !unsent->empty()});
    if (!unsent->empty()) {
        wait_for_room(sent > 0 || !was_blocked);
    } else {
        owner_->outputs_->give(std::move(unsent));
    }
    note_traffic(static_cast<std::size_t>(std::max<std::ptrdiff_t>(sent, 0)));
}

void connection::wait_for_room(bool has_progressed) {
    unsent->count_in(*this);
    if (has_progressed) {
        unsent->stall = {owner_->clock_->now()};
        owner_->timeouts_.start(*this, timeout_kind::write);
    }
}

/// A socket becomes writable only when much of its buffer has drained, which takes a slow reader minutes. So
/// bytes that have left that buffer count as progress.
void connection::check_reader() {
    const async::time_point now = owner_->clock_->now();
    const std::size_t in_socket = bytes_in_send_buffer(socket.get());
    if (in_socket < std::exchange(unsent->stall.in_socket, in_socket)) {
        unsent->stall.last_progress = now;
    }
    unsent->count_in(*this);
    const async::duration stalled = now - unsent->stall.last_progress;
    if (stalled >= owner_->limits_->body_timeout) {
        log_close(close_cause::stalled_reader, "the client has stopped reading (limits.body_timeout_ms)");
        abort();
    } else if (stalled >= max_stall_in_shortage && !unsent->has_file() &&
               budget().is_running_out(memory_use::unsent)) {
        log_close(close_cause::memory,
                  "the client has stopped reading, and memory is short (limits.memory_bytes, "
                  "limits.total_unsent_bytes)");
        abort();
    } else {
        owner_->timeouts_.start(*this, timeout_kind::write);
    }
}

/// Once closed, a socket would keep its unsent bytes, with nobody to count or evict them.
bool connection::is_still_delivering() const noexcept {
    return is_load_watched && !was_told_to_stop_ && bytes_in_send_buffer(socket.get()) > 1;
}

/// Closing with input unread would reset the connection, and the client could lose the last answer.
void connection::linger() {
    ::shutdown(socket.get(), SHUT_WR);
    if (input_ended_ || ((expects_no_input_ || is_evicted_) && !has_unread_input())) {
        close();
    } else {
        owner_->timeouts_.start(*this, timeout_kind::close);
    }
}

void connection::want(readiness next) {
    if (next != wanted && socket) {
        wanted = next;
        carrier().update(*this);
    }
}

}  // namespace sluice::detail
