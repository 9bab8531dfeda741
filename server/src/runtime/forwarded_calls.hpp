#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/server/background.hpp>
#include <sluice/server/settings.hpp>

#include "background/job_management.hpp"
#include "dispatch/processes/link.hpp"
#include "runtime/http_frontend.hpp"

// What a handler in a worker process asks of its app is done by the server's app.

namespace sluice::detail {

struct app_services;
class lifecycle;

/// A worker's end. Safe from any thread. Each call waits for the server, and throws what it has thrown there.
class server_rpc_client {
public:
    explicit server_rpc_client(descriptor socket) noexcept : link_{std::move(socket)} {}

    /// One of these two comes first.
    void report_ready() { link_.send({message_kind::ready}); }
    void report_failure(std::string_view why) { link_.send({message_kind::failure, why}); }

    [[nodiscard]] std::string submit(const job_request& job);
    [[nodiscard]] job_page order_jobs(const jobs::job_command& order);
    void renew(const std::string& executor);
    void stop() noexcept;
    /// `changed` may be null.
    void reload(const settings* changed);
    [[nodiscard]] bound_address address_of(std::string_view listener);
    void remove_cached(const std::string& route, const std::optional<std::string>& arguments);

private:
    [[nodiscard]] std::string ask(std::string_view question);

    std::mutex mutex_;
    blocking_link link_;
};

/// The server's end.
[[nodiscard]] std::string serve_rpc(std::string_view question, app_services& app, lifecycle& life);

}  // namespace sluice::detail
