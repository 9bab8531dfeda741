#pragma once

#include <optional>
#include <string>

#include <sluice/server/detail/http_client.hpp>

namespace sluice::bench {

struct single_outcome {
    std::string body{};
    std::optional<upstream_error> failure{};
};

/// Runs the client's loop until the answer has come, for five seconds at most. Without a request, it only
/// connects.
[[nodiscard]] single_outcome request_once(async::io_context& loop, detail::http_client& client,
                                          const detail::client_request* request);

}  // namespace sluice::bench
