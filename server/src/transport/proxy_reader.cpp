#include "transport/proxy_reader.hpp"

#include "http/proxy_preamble.hpp"

namespace sluice::detail {

namespace {

class proxy_reader final : public protocol {
public:
    proxy_reader(channel& wire, protocol_factory next) : wire_{&wire}, next_{std::move(next)} {
        wire.set_timeout(timeout_kind::head);
    }

    void on_input(std::string_view bytes) override {
        received_ += bytes;
        const proxy_preamble preamble = parse_proxy_preamble(received_);
        if (preamble.progress == proxy_preamble::state::complete) {
            hand_over(preamble);
        } else if (preamble.progress != proxy_preamble::state::incomplete) {
            refuse_connection(*wire_, close_cause::proxy_header,
                              preamble.progress == proxy_preamble::state::missing
                                  ? "the listener has proxy_protocol on, but no PROXY protocol header came"
                                  : "the PROXY protocol header is malformed");
        }
    }
    void on_input_end() override { wire_->close(); }
    void on_drained() override {}
    void on_timeout() override {
        wire_->log_close(close_cause::proxy_header,
                         "no PROXY protocol header came (limits.header_timeout_ms)");
        wire_->close();
    }
    void on_server_stop() override { wire_->close(); }
    [[nodiscard]] bool is_new() const noexcept override { return true; }

private:
    /// May destroy `*this`.
    void hand_over(const proxy_preamble& preamble) {
        wire_->peer.address = preamble.client.value_or(wire_->peer.address);
        if (!wire_->admit_client()) {
            return;
        }
        wire_->set_timeout(timeout_kind::request);
        std::unique_ptr<protocol> made = next_(*wire_);
        protocol& next = *made;
        const std::unique_ptr<protocol> self = wire_->replace_protocol(std::move(made));
        if (received_.size() > preamble.size) {
            next.on_input(std::string_view{received_}.substr(preamble.size));
        }
    }

    channel* wire_;
    protocol_factory next_;
    std::string received_;
};

}  // namespace

std::unique_ptr<protocol> read_proxy_preamble(channel& wire, protocol_factory next) {
    return std::make_unique<proxy_reader>(wire, std::move(next));
}

}  // namespace sluice::detail
