#pragma once

#include <memory>

#include "transport/channel.hpp"
#include "transport/connection_set.hpp"

namespace sluice::detail {

/// Joins one socket, on whichever transport, to its protocol. It is most of what an idle client costs, so it
/// is packed: its small members fill the padding of its last base.
class connection final : public channel, public timeouts::entry, public socket_link, private memory_account {
public:
    /// `make_protocol` gives null for a connection that is to be refused. That one is not counted.
    connection(connection_set& owner, descriptor connected, const protocol_factory& make_protocol);
    ~connection();

    [[nodiscard]] output_queue& output() override;
    bool flush() override;
    bool flush_now() override;
    void flush_later() override;
    [[nodiscard]] bool sends_files() const noexcept override;
    [[nodiscard]] bool blocked() const noexcept override { return wanted.output || !socket; }
    void set_reading(bool reading) override;
    void set_timeout(timeout_kind what) override;
    void finish() override;
    void expect_no_more_input() noexcept override {
        expects_no_input_ = expects_no_input_ || !is_load_watched;
    }
    [[gnu::cold, gnu::noinline]] void close() noexcept override;
    void abort() noexcept override;
    [[nodiscard]] memory_account& memory() noexcept override { return *this; }
    void log_close(close_cause cause, std::string_view reason) override;
    void keep_socket_queue_short() noexcept override;
    [[nodiscard]] bool admit_client() override;
    std::unique_ptr<protocol> replace_protocol(std::unique_ptr<protocol> next) noexcept override {
        return std::exchange(protocol_, std::move(next));
    }

    /// Only the first call has an effect. An idle connection closes without lingering.
    void on_server_stop(bool is_idle);
    void on_grace_end();
    [[nodiscard]] bool is_new() const noexcept { return !finishing_ && protocol_->is_new(); }
    /// Whether closing it makes room under the total limit, or under its client's.
    [[nodiscard]] bool is_counted(bool for_client) const noexcept {
        return for_client ? counts_for_client_ : protocol_ != nullptr;
    }
    /// Whether closing it now could cost its client a response.
    [[nodiscard]] bool has_unread_input() const noexcept;
    void on_timeout();
    /// Ends its wait as a timeout would, but without lingering.
    void evict(std::string_view reason);

private:
    [[nodiscard]] transport& carrier() const noexcept override { return *owner_->transport_; }
    [[nodiscard]] std::uint64_t first_payer() const noexcept override;
    void evict_for_memory() override;
    /// Measures the socket once enough has passed through it.
    void note_traffic(std::size_t bytes);
    [[gnu::noinline]] void measure_socket();

    /// Runs `action`. An exception, such as running out of memory, closes only this connection.
    template <class Action>
    void guarded(Action action) noexcept;
    void on_received(const char* bytes, std::ptrdiff_t result) noexcept override;
    void on_sent(std::ptrdiff_t result) noexcept override;
    void on_released() override { owner_->destroy_later(*this); }
    [[gnu::cold, gnu::noinline]] void on_input_end();
    void after_write(std::ptrdiff_t sent);
    [[gnu::noinline]] void wait_for_room(bool has_progressed);
    void check_reader();
    [[nodiscard]] bool is_still_delivering() const noexcept;
    [[gnu::cold, gnu::noinline]] void linger();
    void want(readiness next);

    bool input_ended_ : 1 = false;
    bool finishing_ : 1 = false;
    bool still_sending_ : 1 = false;  // The client has sent data in this round of lingering.
    bool was_told_to_stop_ : 1 = false;
    bool expects_no_input_ : 1 = false;
    bool is_evicted_ : 1 = false;
    bool counts_for_client_ : 1 = false;
    bool has_short_queue_ : 1 = false;
    std::uint8_t linger_rounds_ = 0;
    std::uint16_t unmeasured_traffic_ = 0;  // In units of 64 bytes.
    connection_set* owner_;
    std::unique_ptr<protocol> protocol_;
};

}  // namespace sluice::detail
