#pragma once

#include <vector>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// Keeps workers of the executor `default` busy, with requests that have no deadline. Make it before the
/// server starts.
class worker_hold {
public:
    explicit worker_hold(test_server& server) : server_{&server}, gate_{&server.make_gate()} {
        server.get("/hold", {.executor = "default", .deadline = 0ms}, gate_->task());
    }

    /// Returns once one more worker is held.
    void take() {
        clients_.push_back(server_->begin("/hold"));
        gate_->wait_for_arrivals(clients_.size());
    }

    /// Lets them all go, and checks that their requests are answered.
    void release() {
        gate_->open();
        for (http_client& client : clients_) {
            CHECK(client.read().status == 204);
        }
    }

private:
    test_server* server_;
    gate* gate_;
    std::vector<http_client> clients_;
};

}  // namespace sluice::testing
