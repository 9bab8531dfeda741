#pragma once

#include <boost/intrusive/list.hpp>
#include <nghttp2/nghttp2.h>

#include <sluice/io/detail/byte_buffer.hpp>

#include "dispatch/exchange.hpp"
#include "http/outgoing_bytes.hpp"
#include "protocols/http2/header_block.hpp"

namespace sluice::detail {

class http2_session;

template <class Tag>
using list_hook =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class T, class Tag>
using list_of = boost::intrusive::list<T, boost::intrusive::base_hook<list_hook<Tag>>,
                                       boost::intrusive::constant_time_size<false>>;
struct open_tag;
struct due_tag;

/// One HTTP/2 request and its response. Calls from the exchange only submit to nghttp2 and mark the session
/// as due, so nothing is sent, and no stream closes, during such a call.
class http2_stream final : public list_hook<open_tag>, public list_hook<due_tag>, private response_encoder {
public:
    void open(http2_session& session, std::int32_t id);
    void on_head(header_block& block, bool ends_request);
    void on_data(std::string_view piece);
    void on_request_end();
    void on_response_end();
    void on_input_end();
    void on_server_stop() { exchange_->sender.on_server_stop(); }
    void on_grace_end() { exchange_->on_grace_end(); }
    [[nodiscard]] async::time_point opened_at() const noexcept { return opened_at_; }
    /// Does the deferred work: delivers buffered body bytes, and tells the exchange if there is room to send.
    void process_pending();
    /// Ends the stream if it has been waiting for the client for too long. If it may wait longer, returns
    /// until when.
    std::optional<async::time_point> check_stall(async::time_point now);
    /// Detaches from the exchange, which stops its work.
    void close() noexcept;
    void clear() noexcept;

private:
    /// The request's body.
    enum class input_state : std::uint8_t {
        awaiting_continue,  ///< The client holds the body back until it gets a 100.
        paused,             ///< The exchange does not want more yet, so what comes is kept in `unread_`.
        flowing,
        paused_at_end,   ///< `paused`, and the client has sent all of it.
        flowing_to_end,  ///< `flowing`, and the client has sent all of it.
        refused,         ///< The exchange has failed the request. What comes is dropped.
        discarding,      ///< The response is already sent. The rest is read and dropped, up to a limit.
        closed,
    };
    /// The response.
    enum class output_state : std::uint8_t {
        unanswered,
        streaming,
        complete,  ///< All of it is in `output_`, or has been sent.
    };

    void want_body() override;
    void pause_body() override;
    void send(response&& answer) override;
    void send_piece(std::string&& piece) override;
    [[nodiscard]] bool has_room() const noexcept override;
    void probe_client() override;
    void end_stream(bool complete) override;
    void evict() override;

    [[nodiscard]] bool is_flowing() const noexcept {
        return input_ == input_state::flowing || input_ == input_state::flowing_to_end;
    }
    /// Whether the client may send more of a body that the exchange has not given up on.
    [[nodiscard]] bool expects_data() const noexcept { return input_ <= input_state::flowing; }
    void refuse_input(const problem& why);
    void keep_unread(std::string_view piece);
    void drop_unread() noexcept;
    void pass_on(std::string_view piece);
    void grow_window(std::size_t received);
    void interleave() noexcept;
    [[nodiscard]] bool waits_for_window() const noexcept;
    void discard(std::size_t size);
    void reset(std::uint32_t error);
    void note_progress() noexcept;
    [[nodiscard]] std::size_t unsent() const noexcept { return output_.size() - sent_; }
    static ssize_t read_output(nghttp2_session*, std::int32_t, std::uint8_t* room, std::size_t size,
                               std::uint32_t* flags, nghttp2_data_source* source, void*) noexcept;

    http2_session* session_ = nullptr;
    std::int32_t id_ = 0;
    exchange_handle exchange_;
    byte_buffer unread_;  // Bounded by the stream's window, which reopens only as these bytes are consumed.
    byte_reservation held_;
    std::size_t dropped_ = 0;  // Body bytes dropped while `refused` or `discarding`.
    std::size_t window_ = 0;
    std::size_t received_in_window_ = 0;
    shared_reservation window_share_;
    outgoing_bytes output_;
    byte_reservation output_share_;
    std::size_t sent_ = 0;
    async::time_point opened_at_;
    async::time_point last_progress_;
    bool gave_priority_ = false;
    input_state input_ = input_state::closed;
    output_state output_phase_ = output_state::unanswered;
};

}  // namespace sluice::detail
