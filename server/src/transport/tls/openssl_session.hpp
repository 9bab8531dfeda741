#pragma once

#include <stop_token>

#include <openssl/ssl.h>

#include "plumbing/loop_admission.hpp"
#include "transport/channel.hpp"
#include "transport/tls/openssl_context.hpp"

namespace sluice::detail {

/// The TLS layer. It acts as the `protocol` of the connection, and as the `channel` of the inner protocol.
/// The small outputs of one turn share a record. A handshake is bulk work, and waits for its turn. `ssl_` is
/// null until the client's first bytes.
class openssl_session final : public protocol,
                              private channel,
                              private openssl_wire,
                              private bulk_queue::entry,
                              private due_list::entry {
public:
    openssl_session(channel& wire, std::shared_ptr<const openssl_context> context,
                    const protocol_choice& choice);
    ~openssl_session() override { admission_stop_.request_stop(); }

    void on_input(std::string_view bytes) override;
    void on_input_end() override;
    void on_drained() override;
    void on_timeout() override;
    void on_server_stop() override;
    void on_grace_end() override;
    [[nodiscard]] bool is_new() const noexcept override { return !inner_ || inner_->is_new(); }

private:
    [[nodiscard]] output_queue& output() override;
    bool flush() override;
    bool flush_now() override;
    void flush_later() override;
    [[nodiscard]] bool blocked() const noexcept override { return wire_->blocked(); }
    void set_reading(bool reading) override { wire_->set_reading(reading); }
    void set_timeout(timeout_kind what) override { wire_->set_timeout(what); }
    void finish() override;
    void close() noexcept override;
    void abort() noexcept override;
    [[nodiscard]] memory_account& memory() noexcept override { return wire_->memory(); }
    void log_close(close_cause cause, std::string_view reason) override { wire_->log_close(cause, reason); }
    void keep_socket_queue_short() noexcept override { wire_->keep_socket_queue_short(); }
    std::unique_ptr<protocol> replace_protocol(std::unique_ptr<protocol> next) noexcept override {
        return std::exchange(inner_, std::move(next));
    }

    [[nodiscard]] byte_buffer& wire_output() override { return wire_->output().tail(); }
    void run_bulk() override;
    void run_due() override { flush_record(); }
    void close_on_failure() noexcept override { abort(); }
    task<> await_admission();
    void process(std::string_view bytes);
    void begin_handshake();
    void handshake();
    void decrypt();
    void encrypt();
    bool flush_record();
    /// After a call into OpenSSL that did not succeed.
    void handle_failure(int result, std::string_view received = {});

    channel* wire_;
    const protocol_choice* choice_;
    std::shared_ptr<const openssl_context> context_;  // Until the handshake is done.
    std::string waiting_input_;                       // While the handshake waits for its turn.
    std::stop_source admission_stop_{
        std::nostopstate};  // Has a state while the handshake waits to be admitted.
    std::unique_ptr<output_queue> plain_;
    byte_reservation own_share_;
    bool ends_after_waiting_input_ = false;
    bool input_ended_ = false;
    bool finishing_ = false;           // The inner protocol is not called again.
    bool failed_ = false;              // OpenSSL is not called again.
    std::unique_ptr<protocol> inner_;  // Null until the handshake is done.
};

}  // namespace sluice::detail
