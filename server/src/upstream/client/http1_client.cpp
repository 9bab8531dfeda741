#include "upstream/client/answer_parser.hpp"
#include "upstream/client/request_writer.hpp"

namespace sluice::detail {

namespace {

class http1_client final : public client_session, private answer_parser::receiver {
public:
    http1_client(session_wire& wire, const request_origin& origin) : wire_{&wire}, origin_{&origin} {}

    [[nodiscard]] bool has_room() const noexcept override { return !exchange_ && !is_spent_; }
    [[nodiscard]] bool is_spent() const noexcept override { return is_spent_; }
    [[nodiscard]] bool is_multiplexed() const noexcept override { return false; }
    [[nodiscard]] std::optional<async::duration> keep_alive() const noexcept override {
        return parser_.keep_alive();
    }

    void send(client_exchange& exchange) override {
        const client_request& request = *exchange.state.request;
        exchange_ = &exchange;
        has_written_all_ = is_idle_timeout_408_ = false;
        parser_.begin(request.method != "HEAD");
        if (request.http1_head && request.http1_head->empty()) {
            byte_buffer head;
            write_request_head(head, request, *origin_);
            *request.http1_head = head.view();
        }
        request.http1_head ? wire_->output().append(*request.http1_head)
                           : write_request_head(wire_->output(), request, *origin_);
        write();
    }

    void cancel(client_exchange&) noexcept override {
        exchange_ = nullptr;
        is_spent_ = true;
    }

    void resume(client_exchange& exchange) override {
        wire_->set_reading(!exchange.is_full());
        write();
    }

    void write() override {
        constexpr std::size_t max_piece_bytes = 131'072;
        while (exchange_ && !has_written_all_ && !wire_->is_blocked()) {
            client_exchange::progress& state = exchange_->state;
            const std::string_view piece = state.unsent.substr(0, max_piece_bytes);
            state.unsent.remove_prefix(piece.size());
            if (piece.empty() && !state.has_all_pieces) {
                ask_for_piece(*exchange_);
                wire_->flush();
                return;
            }
            const bool is_chunked = state.request->streams_body;
            is_chunked ? write_request_chunk(wire_->output(), piece) : wire_->output().append(piece);
            has_written_all_ = (is_chunked ? piece : state.unsent).empty();
            wire_->flush();
        }
    }

    std::span<char> room_for_input() override {
        return exchange_ && exchange_->state.status != 0 ? exchange_->room_for_body() : std::span<char>{};
    }

    void on_input(std::string_view bytes) override {
        // Such as the 408 with which some servers close an idle connection.
        if (!exchange_ || (exchange_->state.is_on_used_connection && !has_sent_any())) {
            throw upstream_error{upstream_failure::broken, "it has answered no request"};
        }
        switch (parser_.read(bytes, *this)) {
            case answer_parser::result::wants_more:
                wire_->set_reading(!exchange_->is_full());
                break;
            case answer_parser::result::done:
                is_spent_ = !parser_.keeps_connection() || !has_written_all_ || wire_->is_blocked();
                end(exchange_end::answered);
                wire_->set_reading(true);
                break;
            case answer_parser::result::stopped:
                is_spent_ = true;
                end(exchange_end::abandoned);
                break;
        }
    }

    void on_input_end() override {
        if (exchange_ && parser_.ends_with_input()) {
            is_spent_ = true;
            end(exchange_end::answered);
        }
    }

    void on_lost(const upstream_error& error) noexcept override {
        is_spent_ = true;
        if (exchange_) {
            const exchange_end silence =
                has_sent_any() ? exchange_end::unanswered : exchange_end::unprocessed;
            end(parser_.has_begun() && !is_idle_timeout_408_ ? exchange_end::failed : silence, &error);
        }
    }

private:
    bool on_head(const answer_head& head) override {
        client_exchange::progress& state = exchange_->state;
        // That may have been on its way when the request was sent.
        is_idle_timeout_408_ = head.status == 408 && state.is_on_used_connection &&
                               state.request->may_repeat && state.resends == 0 && !state.has_taken_pieces;
        if (is_idle_timeout_408_) {
            throw upstream_error{upstream_failure::broken, "it has closed an idle connection"};
        }
        state.status = head.status;
        return exchange_->on_head(head);
    }
    bool on_body(std::string_view piece) override { return exchange_->on_body(piece); }

    [[nodiscard]] bool has_sent_any() const noexcept {
        return wire_->bytes_sent() > exchange_->state.sent_before;
    }

    void end(exchange_end how, const upstream_error* error = nullptr) noexcept {
        wire_->release(*std::exchange(exchange_, nullptr), how, error);
    }

    session_wire* wire_;
    const request_origin* origin_;
    answer_parser parser_;
    client_exchange* exchange_ = nullptr;
    bool has_written_all_ = false;
    bool is_idle_timeout_408_ = false;
    bool is_spent_ = false;
};

}  // namespace

std::unique_ptr<client_session> make_http1_client(session_wire& wire, const request_origin& origin) {
    return std::make_unique<http1_client>(wire, origin);
}

}  // namespace sluice::detail
