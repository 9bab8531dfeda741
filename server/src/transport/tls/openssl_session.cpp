#include "transport/tls/openssl_session.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <openssl/err.h>

#include "http/caller.hpp"
#include "http/proxy_preamble.hpp"
#include "transport/output_pool.hpp"
#include "transport/tls/tls_memory.hpp"

namespace sluice::detail {

namespace {

constexpr std::size_t max_record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr std::size_t max_encrypted_in_a_turn = 262'144;

boost::intrusive_ptr<const certificate_subject> subject_of(const X509* certificate) {
    if (!certificate) {
        return nullptr;
    }
    const std::unique_ptr<BIO, int (*)(BIO*)> text{BIO_new(BIO_s_mem()), BIO_free};
    constexpr unsigned long as_utf_8 = XN_FLAG_RFC2253 & ~static_cast<unsigned long>(ASN1_STRFLGS_ESC_MSB);
    if (!text || X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, as_utf_8) < 0) {
        throw std::runtime_error{"cannot read the subject of a client's certificate"};
    }
    char* start = nullptr;
    const long size = BIO_get_mem_data(text.get(), &start);
    return new certificate_subject{{start, start + size}};
}

/// `received` is the input that OpenSSL has failed at.
std::string describe_failure(const SSL& session, std::string_view received) {
    if (looks_like_proxy_preamble(received)) {
        return std::string{unexpected_proxy_preamble};
    }
    if (const long verdict = SSL_get_verify_result(&session); verdict != X509_V_OK) {
        return fmt::format("the client's certificate was not accepted: {}",
                           X509_verify_cert_error_string(verdict));
    }
    if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST) {
        return "the client sent plain HTTP to a TLS port";
    }
    const char* const reason = ERR_reason_error_string(ERR_peek_error());
    return reason ? reason : "OpenSSL gives no reason";
}

}  // namespace

openssl_session::openssl_session(channel& wire, std::shared_ptr<const openssl_context> context,
                                 const protocol_choice& choice)
    : wire_{&wire}, choice_{&choice}, context_{std::move(context)} {
    wire.set_timeout(timeout_kind::head);
}

void openssl_session::on_input(std::string_view bytes) {
    const bool is_waiting = is_linked() || admission_stop_.stop_possible();
    if (inner_ || (!is_waiting && (ssl_ ? choice_->bulk->has_time() : choice_->handshakes->is_open()))) {
        process(bytes);
        return;
    }
    waiting_input_ += bytes;
    own_share_.resize(own_share_.size() + bytes.size(), memory_use::connections, memory());
    wire_->set_reading(waiting_input_.size() < max_record_bytes);
    if (ssl_) {
        choice_->bulk->post(*this);  // A handshake that has begun is finished.
    } else if (!is_waiting) {
        admission_stop_ = {};
        await_admission().start_here({admission_stop_.get_token()});
    }
}

/// The session may be destroyed while this waits.
task<> openssl_session::await_admission() {
    const std::stop_token gone = admission_stop_.get_token();
    const job_options options{.client = client_id_of(wire_->peer.address)};
    try {
        const loop_admission::outcome admitted = co_await choice_->handshakes->enter(options);
        if (gone.stop_requested()) {
            co_return;
        }
        if (std::holds_alternative<job_refusal>(admitted)) {
            log_close(close_cause::handshake_overload,
                      "more TLS handshakes are asked for than its I/O thread can do");
            abort();
        } else {
            admission_stop_ = std::stop_source{std::nostopstate};
            run_bulk();
        }
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the client has left
    }
}

void openssl_session::run_bulk() {
    try {
        wire_->set_reading(true);
        if (!failed_) {
            process(std::exchange(waiting_input_, {}));
        }
        if (ends_after_waiting_input_) {
            on_input_end();
        }
    } catch (...) {
        close();
        throw;
    }
}

void openssl_session::process(std::string_view bytes) {
    input_ = bytes;
    if (!inner_) {
        handshake();
    }
    decrypt();
    input_ = {};
    flush_record();
}

void openssl_session::begin_handshake() {
    own_share_.resize(tls_handshake_bytes(input_), memory_use::connections, memory());
    open_session(*context_->usual());
}

void openssl_session::handshake() {
    if (!ssl_) {
        begin_handshake();
    }
    ERR_clear_error();
    const std::string_view received = input_;
    if (const int result = SSL_accept(ssl_.get()); result != 1) {
        handle_failure(result, received);
        return;
    }
    context_.reset();
    own_share_.resize(tls_session_bytes, memory_use::connections, memory());
    peer = wire_->peer;
    peer.subject = subject_of(SSL_get0_peer_certificate(ssl_.get()));
    wire_->set_timeout(timeout_kind::request);
    inner_ = (has_chosen_http2(*ssl_) ? choice_->http2 : choice_->http1)(*this);
}

void openssl_session::decrypt() {
    // Each read takes one whole record, so OpenSSL holds none back.
    std::array<char, max_record_bytes> record;
    while (inner_ && !input_.empty() && !input_ended_ && !finishing_) {
        ERR_clear_error();
        if (std::size_t size = 0; SSL_read_ex(ssl_.get(), record.data(), record.size(), &size) == 1) {
            inner_->on_input({record.data(), size});
        } else {
            handle_failure(0);
        }
    }
}

void openssl_session::handle_failure(int result, std::string_view received) {
    const int error = SSL_get_error(ssl_.get(), result);
    if (error == SSL_ERROR_ZERO_RETURN) {
        on_input_end();
    } else if (error != SSL_ERROR_WANT_READ) {
        log_close(close_cause::tls_failure, (inner_ ? "TLS has failed: " : "the TLS handshake failed: ") +
                                                describe_failure(*ssl_, received));
        ERR_clear_error();
        failed_ = finishing_ = true;
        wire_->finish();  // The alert tells the client why.
    }
}

void openssl_session::on_input_end() {
    if (is_linked() && ssl_) {  // A request may have come with the end of the handshake.
        ends_after_waiting_input_ = true;
    } else if (!inner_) {
        if (ssl_ && !failed_) {
            log_close(close_cause::tls_failure,
                      "the TLS handshake failed: the client left, perhaps because it does not trust the "
                      "certificate");
        }
        close();
    } else if (!std::exchange(input_ended_, true) && !finishing_) {
        inner_->on_input_end();
    }
}

void openssl_session::on_drained() {
    if (finishing_) {
        finish();
    } else if (!inner_) {
        wire_->set_timeout(timeout_kind::head);
    } else if (flush_record()) {
        inner_->on_drained();
    }
}

void openssl_session::on_timeout() {
    if (inner_) {
        inner_->on_timeout();
    } else {
        log_close(close_cause::tls_failure,
                  "the TLS handshake failed: it took too long (limits.header_timeout_ms)");
        close();
    }
}

void openssl_session::on_grace_end() {
    if (inner_ && !finishing_) {
        inner_->on_grace_end();
    }
}

void openssl_session::on_server_stop() {
    if (!inner_) {
        close();
    } else if (!finishing_) {
        inner_->on_server_stop();
    }
}

output_queue& openssl_session::output() {
    if (!plain_) {
        plain_ = choice_->outputs->take();
    }
    return *plain_;
}

void openssl_session::encrypt() {
    withdraw();
    while (plain_ && !failed_ && !wire_->blocked()) {
        const auto pieces = plain_->pieces();
        const std::string_view piece = pieces[0].empty() ? pieces[1] : pieces[0];
        if (std::size_t size = 0; piece.empty()) {
            choice_->outputs->give(std::exchange(plain_, nullptr));
        } else if (wire_->output().size() >= max_encrypted_in_a_turn) {
            wire_->flush_later();
        } else if (SSL_write_ex(ssl_.get(), piece.data(), std::min(piece.size(), 4 * max_record_bytes),
                                &size) == 1) {
            plain_->consume(size);
        } else {
            ERR_clear_error();
            abort();
        }
    }
    if (plain_) {
        plain_->count_in(memory());
    }
}

bool openssl_session::flush() {
    if (!plain_ || plain_->size() >= max_record_bytes || blocked()) {
        return flush_record();
    }
    choice_->due->add(*this);
    return true;
}

bool openssl_session::flush_record() {
    encrypt();
    return wire_->flush();
}

bool openssl_session::flush_now() {
    encrypt();
    return wire_->flush_now();
}

void openssl_session::flush_later() {
    encrypt();
    if (!failed_) {
        wire_->flush_later();
    }
}

void openssl_session::finish() {
    finishing_ = true;
    wire_->set_reading(true);
    encrypt();
    if (!plain_ && !std::exchange(failed_, true)) {
        SSL_shutdown(ssl_.get());
        ERR_clear_error();
        wire_->finish();
    }
}

void openssl_session::close() noexcept {
    // Without close_notify, clients report an idle close as an error.
    try {
        encrypt();
        if (inner_ && !failed_ && !plain_ && !wire_->blocked()) {
            SSL_shutdown(ssl_.get());
            ERR_clear_error();
            wire_->flush_now();
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it closes either way
    }
    failed_ = finishing_ = true;
    wire_->close();
}

void openssl_session::abort() noexcept {
    failed_ = finishing_ = true;
    wire_->abort();
}

}  // namespace sluice::detail
