#pragma once

#include <openssl/ssl.h>

#include "transport/channel.hpp"

namespace sluice::detail {

/// TLS between a connection, to which it is the protocol, and a protocol, to which it is the channel.
/// It holds output that is not yet encrypted only while the connection is blocked.
class openssl_session final : public protocol, private channel {
public:
    openssl_session(channel& wire, SSL_CTX& context, const protocol_choice& choice);

    void on_input(std::string_view bytes) override;
    void on_input_end() override;
    void on_drained() override;
    void on_timeout() override;
    void on_server_stop() override;

private:
    [[nodiscard]] output_queue& output() override;
    bool flush() override;
    bool flush_now() override;
    void flush_later() override;
    [[nodiscard]] bool blocked() const noexcept override { return wire_->blocked(); }
    void set_reading(bool reading) override { wire_->set_reading(reading); }
    void await(awaited what) override { wire_->await(what); }
    void finish() override;
    void close() noexcept override;
    std::unique_ptr<protocol> hand_to(std::unique_ptr<protocol> next) noexcept override {
        return std::exchange(inner_, std::move(next));
    }

    static const BIO_METHOD* wire_method();
    void shake_hands();
    void decrypt();
    void encrypt();
    /// After a call into OpenSSL that did not succeed.
    void handle_failure(int result);

    channel* wire_;
    const protocol_choice* choice_;
    std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
    std::string_view input_;
    std::unique_ptr<output_queue> plain_;
    bool input_ended_ = false;
    bool finishing_ = false;           // The inner protocol is not called again.
    bool failed_ = false;              // Nor is OpenSSL.
    std::unique_ptr<protocol> inner_;  // After the handshake.
};

}  // namespace sluice::detail
