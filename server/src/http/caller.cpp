#include "http/caller.hpp"

#include <fmt/format.h>

#include <sluice/middleware/auth.hpp>

#include "http/forwarding.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {

namespace {

enum class id_source : std::uint8_t { address, principal, route_key };

/// The source keeps a name that a client chooses from passing for another's address or principal.
std::uint64_t make_client_id(id_source source, std::string_view text) noexcept {
    return std::hash<std::string_view>{}(text) << 2U | (static_cast<std::uint64_t>(source) + 1);
}

}  // namespace

std::uint64_t client_id_of(const ip_address& address) noexcept {
    return make_client_id(id_source::address, address.client_prefix());
}

caller::caller(const request& req, std::string key) : key{std::move(key)} {
    const auto* const verified = req.find<principal>();
    user = verified ? &verified->name : nullptr;
    if (!this->key.empty()) {
        id = make_client_id(id_source::route_key, this->key);
    } else if (user) {
        id = make_client_id(id_source::principal, *user);
    } else {
        id = client_id_of(request_data::of(req).peer->address);
    }
}

std::uint64_t caller::client_behind(const request& req) const {
    const std::string_view node = is_named() ? std::string_view{} : last_forwarded_node(req.headers());
    if (node.empty()) {
        return 0;
    }
    const std::optional<ip_address> address = address_of_node(node);
    const std::uint64_t named = make_client_id(id_source::address, address ? address->client_prefix() : node);
    return named == id ? 0 : named;  // `trusted_proxies` has made it the caller.
}

std::string label_of_client(std::uint64_t id, const request& req) {
    if ((id & 3U) == static_cast<std::uint64_t>(id_source::route_key) + 1) {
        return fmt::format("key {:04x}", id >> 48U);
    }
    const caller from{req};
    if (from.client_behind(req) != 0) {
        return fmt::format("{} via {}", last_forwarded_node(req.headers()), req.client_address());
    }
    return from.user ? *from.user : req.client_address();
}

}  // namespace sluice::detail
