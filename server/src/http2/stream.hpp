#pragma once

#include <boost/intrusive/list.hpp>
#include <nghttp2/nghttp2.h>

#include <sluice/io/detail/byte_buffer.hpp>

#include "dispatch/exchange.hpp"
#include "http2/header_block.hpp"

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

/// One request of an HTTP/2 session, and its answer. A call from the exchange only tells nghttp2 and marks
/// the session as due, so nothing is sent, and no stream ends, inside one.
class http2_stream final : public list_hook<open_tag>, public list_hook<due_tag>, private response_encoder {
public:
    void open(http2_session& session, std::int32_t id);
    void on_head(header_block& block, bool ends_request);
    void on_data(std::string_view piece);
    void on_request_end();
    void on_answer_end();
    void on_input_end();
    void on_server_stop() { exchange_->on_server_stop(); }
    /// Does what it was marked as due for.
    void catch_up();
    /// Gives up on a client that has kept it waiting since `limit`. Otherwise says since when it has.
    std::optional<async::time_point> check_stall(async::time_point limit);
    /// Lets go of the request, which cancels its work.
    void close() noexcept;
    void clear() noexcept;

private:
    void want_body() override;
    void pause_body() override { wanted_ = false; }
    void send(response&& answer) override;
    void send_piece(std::string&& piece) override;
    [[nodiscard]] bool has_room() const noexcept override;
    void end_stream(bool complete) override;

    void keep_unread(std::string_view piece);
    void drop_unread() noexcept;
    void pass_on(std::string_view piece);
    void skip(std::size_t size);
    void reset(std::uint32_t error);
    void note_progress() noexcept;
    [[nodiscard]] std::size_t unsent() const noexcept { return output_.size() - sent_; }
    static ssize_t read_output(nghttp2_session*, std::int32_t, std::uint8_t* room, std::size_t size,
                               std::uint32_t* flags, nghttp2_data_source* source, void*) noexcept;

    http2_session* session_ = nullptr;
    std::int32_t id_ = 0;
    exchange_handle exchange_;
    byte_buffer unread_;  // No more than the stream's window, which opens only as this is passed on.
    share_of_total held_;
    std::size_t dropped_ = 0;  // Of a body that was refused, until the answer has gone out.
    std::string output_;
    std::size_t sent_ = 0;
    async::time_point last_progress_;
    bool expects_continue_ = false;
    std::optional<std::size_t> skipped_;  // Of the body, once the whole answer has gone out before its end.
    bool wanted_ = false;
    bool request_ended_ = false;
    bool body_done_ = false;  // The exchange has been told all that it ever will be.
    bool answering_ = false;
    bool output_ended_ = false;
};

}  // namespace sluice::detail
