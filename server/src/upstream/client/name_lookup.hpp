#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sluice/async/io_context.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/upstream/upstream_error.hpp>

#include "transport/tls/tls_client.hpp"
#include "upstream/client/socket_address.hpp"

namespace sluice::detail {

struct name_query {
    std::string host;
    std::uint16_t port = 0;
    int family = AF_UNSPEC;
    /// If set, it is loaded first, as that can block too.
    std::shared_ptr<const tls_client> tls{};
};

struct lookup_result {
    /// In the system's order of preference. Empty after a failure.
    std::vector<socket_address> addresses{};
    std::optional<upstream_error> failure{};
    /// False if the resolver has said that there is no such name.
    bool is_transient = true;
};

/// Bounds the threads of the look-ups that share it, given up or not.
class lookup_allowance {
public:
    [[nodiscard]] bool has_room() const noexcept { return token_->use_count() <= max_threads; }

private:
    friend class name_lookup;
    static constexpr long max_threads = 16;

    /// Copies of the allowance share the outer pointer, and threads the inner one.
    std::shared_ptr<const std::shared_ptr<char>> token_ =
        std::make_shared<const std::shared_ptr<char>>(std::make_shared<char>());
};

/// Asks the system's resolver. That cannot be interrupted, so each look-up has a thread that nobody waits
/// for. Destroying this gives it up.
class name_lookup {
public:
    /// `on_done` is called later, by the loop, and may destroy this.
    name_lookup(async::io_context& loop, name_query query, const lookup_allowance& allowance,
                async::unique_function<void(lookup_result)> on_done);
    ~name_lookup();
    name_lookup(const name_lookup&) = delete;
    name_lookup& operator=(const name_lookup&) = delete;

private:
    struct mailbox;

    std::shared_ptr<mailbox> mailbox_;
};

}  // namespace sluice::detail
