#include "upstream/network.hpp"

#include <map>

#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

class network_transfer final : public transfer, private client_exchange {
public:
    network_transfer(const transfer_setup& setup, std::shared_ptr<http_client> client)
        : transfer{setup},
          client_{std::move(client)},
          request_{.method = setup.asked->method(),
                   .target = setup.asked->target(),
                   .fields = setup.fields,
                   .body = setup.asked->body(),
                   .streams_body = outgoing_access::source(*setup.asked) != nullptr,
                   .may_repeat = may_repeat(*setup.asked)} {
        client_->start(*this, request_);
    }

    ~network_transfer() override { client_->give_up(*this); }

private:
    bool on_head(const answer_head& head) override { return take_head(head); }
    bool on_body(std::string_view piece) override { return take_data(piece); }
    void on_end() noexcept override { take_end(true); }
    [[nodiscard]] std::span<char> room_for_body() override { return make_room(); }
    void on_failure(const upstream_error& error) noexcept override { fail(error); }
    void want_piece() noexcept override { ask_for_upload(); }
    [[nodiscard]] bool is_full() const noexcept override { return is_buffer_full(); }

    void on_room() override { client_->on_room(*this); }
    void upload(std::optional<std::string>&& piece) override {
        piece_ = std::move(piece);
        client_->upload(*this, piece_);
    }

    std::shared_ptr<http_client> client_;
    client_request request_;
    std::optional<std::string> piece_;
};

/// A dispatcher's `client_host`. One that serves no sockets gets a transport here.
class hosted_clients {
public:
    explicit hosted_clients(dispatcher& thread)
        : own_{thread.carrier
                   ? nullptr
                   : std::make_unique<transport>(thread.context(), make_asio_poller(thread.context()))},
          host{&thread.context(), own_ ? own_.get() : thread.carrier, &thread.bulk()} {}

private:
    std::unique_ptr<transport> own_;

public:
    client_host host;
};

/// One thread's clients for one upstream. A client that is replaced ends with its last transfer.
class upstream_clients {
public:
    upstream_clients(dispatcher& thread, const std::shared_ptr<connection_count>& count)
        : hosted_{std::make_unique<hosted_clients>(thread)}, count_{count} {}

    /// The loop may have jobs of the host's queued.
    ~upstream_clients() {
        own_ = {};
        elsewhere_.clear();
        async::io_context& loop = *hosted_->host.loop;
        loop.post([last = std::move(hosted_)] {});
    }

    [[nodiscard]] std::shared_ptr<http_client> choose(const transfer_setup& setup) {
        const upstream_settings& wanted = **setup.settings;
        const bool is_other_connection =
            settings_ && settings_.get() != &wanted && settings_->connection != wanted.connection;
        if (!settings_ || wanted.generation > settings_->generation) {
            if (is_other_connection) {
                own_ = {};
                elsewhere_.clear();
            }
            settings_ = *setup.settings;
        } else if (is_other_connection) {  // A call from before a reload must not displace the new pools.
            return make_client(wanted.connection, setup.redirected, wanted.connection.version);
        }
        // A stream that is not read then holds up only its own connection, and the kernel sizes its window.
        const http_version usual = settings_->connection.version;
        const bool avoids_http2 =
            setup.streams_answer && usual == http_version::negotiated &&
            (setup.redirected ? *setup.redirected : settings_->connection.url).is_secure;
        std::shared_ptr<http_client>& client =
            setup.redirected ? place_for(setup.redirected->origin, avoids_http2) : own_[avoids_http2 ? 1 : 0];
        if (!client) {
            client =
                make_client(wanted.connection, setup.redirected, avoids_http2 ? http_version::http1 : usual);
        }
        return client;
    }

private:
    std::shared_ptr<http_client>& place_for(const std::string& origin, bool avoids_http2) {
        constexpr std::size_t max_kept = 16;
        if (elsewhere_.size() > max_kept) {
            std::erase_if(elsewhere_, [](const auto& each) { return each.second.use_count() <= 1; });
        }
        return elsewhere_[{origin, avoids_http2}];
    }

    [[nodiscard]] std::unique_ptr<http_client> make_client(const connection_settings& link,
                                                           const http_url* redirected,
                                                           http_version version) const {
        return make_http_client(hosted_->host, {.server = redirected ? *redirected : link.url,
                                                .version = version,
                                                .proxy = link.proxy,
                                                .tls = link.tls,
                                                .is_tls_loaded = link.url.is_secure,
                                                .sends_client_certificate = !redirected,
                                                .proxy_tls = link.proxy_tls,
                                                .count = count_,
                                                .lookups = redirected ? other_lookups_ : own_lookups_});
    }

    std::unique_ptr<hosted_clients> hosted_;
    std::shared_ptr<connection_count> count_;
    std::shared_ptr<const upstream_settings> settings_;
    std::array<std::shared_ptr<http_client>, 2> own_;
    std::map<std::pair<std::string, bool>, std::shared_ptr<http_client>> elsewhere_;
    lookup_allowance own_lookups_;
    lookup_allowance other_lookups_;
};

}  // namespace

std::unique_ptr<transfer> start_network_transfer(const transfer_setup& setup,
                                                 const std::shared_ptr<connection_count>& count) {
    auto& clients = setup.thread->kept_for<upstream_clients>(count.get(), *setup.thread, count);
    return std::make_unique<network_transfer>(setup, clients.choose(setup));
}

}  // namespace sluice::detail
