#pragma once

#include <cstdint>
#include <string>

#include <sluice/server/http/request.hpp>

namespace sluice::detail {

struct ip_address;

/// Who a request is from. Fair shares, refusals, the dashboard, a job's owner and an idempotency key's scope
/// all go by this.
struct caller {
    /// `key` is what the route's `client` has given, or empty.
    explicit caller(const request& req, std::string key = {});

    /// An address names nobody, and nor do credentials that no middleware has verified.
    [[nodiscard]] bool is_named() const noexcept { return user || !key.empty(); }
    /// Whom the request's headers say that it is forwarded for. Anybody can write those, so this only divides
    /// the caller's own share. Zero for nobody, and for a caller that is named.
    [[nodiscard]] std::uint64_t client_behind(const request& req) const;

    std::string key;
    /// The name of its `principal`, which the request owns. Null if it has none.
    const std::string* user;
    /// What it shares by: its key, or else its user, or else its address. Jobs are stored with it.
    std::uint64_t id;
};

/// The `caller::id` of a client that is known only by that address.
[[nodiscard]] std::uint64_t client_id_of(const ip_address& address) noexcept;

/// Names the request's caller for people. A route's key may be a credential, so only part of its hash is
/// given.
[[nodiscard]] std::string label_of_client(std::uint64_t id, const request& req);

}  // namespace sluice::detail
