#include <fmt/format.h>

#include <sluice/settings/options.hpp>

#include "transport/transport_choice.hpp"
#include "upstream/client/client_host.hpp"
#include "upstream/client/client_session.hpp"

namespace sluice::detail {

struct client_loop::parts {
    explicit parts(async::io_context& loop)
        : carrier{transport_choice{"auto", 1}.make(loop)}, bulk{loop}, host{&loop, carrier.get(), &bulk} {}

    std::unique_ptr<transport> carrier;
    bulk_queue bulk;
    client_host host;
    // One for each value of `verifies_certificate`.
    std::array<std::shared_ptr<const tls_client>, 2> tls{make_tls_client({.verifies = false}),
                                                         make_tls_client({})};
};

client_loop::client_loop(async::manual_clock* clock)
    : context_{{.clock = clock}}, parts_{std::make_unique<parts>(context_)} {}

client_loop::~client_loop() {
    parts_->carrier->sockets().retire();
    context_.stop();
    context_.run();  // What is queued may refer to the parts.
}

std::unique_ptr<http_client> client_loop::make_client(const load_client_settings& settings) {
    const std::optional<socket_address> own_address = socket_address::parse(settings.own_address, 0);
    if (!settings.own_address.empty() && !own_address) {
        throw config_error{
            fmt::format("a client's address must be an IP address, but one is {:?}", settings.own_address)};
    }
    if (settings.speaks_http2 && !client_has_http2()) {
        throw config_error{"http2: sluice was built without HTTP/2 (SLUICE_WITH_NGHTTP2)"};
    }
    const std::shared_ptr<const tls_client>& tls = parts_->tls[settings.verifies_certificate ? 1 : 0];
    try {
        if (settings.server.is_secure) {
            tls->load();
        }
    } catch (const tls_failure& failure) {
        throw config_error{fmt::format("{}: {}", settings.server.origin, failure.what())};
    }
    return make_http_client(parts_->host,
                            {.server = settings.server,
                             .version = settings.speaks_http2 ? http_version::http2 : http_version::http1,
                             .tls = tls,
                             .is_tls_loaded = true,
                             .generates_load = true,
                             .own_address = own_address});
}

}  // namespace sluice::detail
