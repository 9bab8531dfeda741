#include "upstream/client/name_lookup.hpp"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>
#include <netdb.h>

#include <sluice/threadpool/detail/start_thread.hpp>

namespace sluice::detail {

namespace {

lookup_result lookup_failure(upstream_failure why, const std::string& text, bool is_transient = true) {
    return {.failure = upstream_error{why, text}, .is_transient = is_transient};
}

lookup_result ask_resolver(const name_query& query) {
    try {
        if (query.tls) {
            query.tls->load();
        }
    } catch (const std::exception& failure) {
        return lookup_failure(upstream_failure::untrusted, failure.what());
    }
    addrinfo hints{};
    hints.ai_family = query.family;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    if (const int error =
            ::getaddrinfo(query.host.c_str(), std::to_string(query.port).c_str(), &hints, &first)) {
        return lookup_failure(upstream_failure::unreachable,
                              fmt::format("cannot find {}: {}", query.host, ::gai_strerror(error)),
                              error != EAI_NONAME);
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> all{first, ::freeaddrinfo};
    lookup_result found;
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        if (const socket_address address{each->ai_addr, each->ai_addrlen};
            std::ranges::find(found.addresses, address) == found.addresses.end()) {
            found.addresses.push_back(address);
        }
    }
    return found;
}

}  // namespace

struct name_lookup::mailbox : std::enable_shared_from_this<mailbox> {
    void deliver(lookup_result result) {
        const std::scoped_lock lock{mutex};
        if (loop) {
            loop->post([self = shared_from_this(), result = std::move(result)]() mutable {
                if (const auto receiver = std::move(self->on_done)) {
                    receiver(std::move(result));
                }
            });
        }
    }

    std::mutex mutex;
    async::io_context* loop = nullptr;  // Null once the look-up is given up.
    async::unique_function<void(lookup_result)> on_done;
};

name_lookup::name_lookup(async::io_context& loop, name_query query, const lookup_allowance& allowance,
                         async::unique_function<void(lookup_result)> on_done)
    : mailbox_{std::make_shared<mailbox>()} {
    mailbox_->loop = &loop;
    mailbox_->on_done = std::move(on_done);
    if (!allowance.has_room()) {
        mailbox_->deliver(
            lookup_failure(upstream_failure::unreachable, "look-ups of its name are not being answered"));
        return;
    }
    try {
        threadpool::detail::start_thread("sluice-lookup", [to = mailbox_, query = std::move(query),
                                                           token = *allowance.token_] {
            to->deliver(ask_resolver(query));
        }).detach();
    } catch (const std::system_error& refusal) {
        mailbox_->deliver(lookup_failure(upstream_failure::unreachable, refusal.what()));
    }
}

name_lookup::~name_lookup() {
    mailbox_->on_done = {};
    const std::scoped_lock lock{mailbox_->mutex};
    mailbox_->loop = nullptr;
}

}  // namespace sluice::detail
