#include <map>

#include "load/client_connection.hpp"
#include "load/user_agent.hpp"

namespace sluice::bench {
namespace {

class http1_agent final : public user_agent {
public:
    http1_agent(url server, std::unique_ptr<destination> place, detail::poller& sockets)
        : server_{std::move(server)}, place_{std::move(place)}, sockets_{&sockets} {}

    std::unique_ptr<request_line> open_line(request_watcher& watcher) override {
        ++connections_;
        return std::make_unique<line>(*this, watcher);
    }
    [[nodiscard]] std::size_t connections() const noexcept override { return connections_; }

private:
    class line final : public request_line, private client_connection {
    public:
        line(http1_agent& owner, request_watcher& watcher)
            : client_connection{*owner.place_, *owner.sockets_}, owner_{&owner}, watcher_{&watcher} {}

        /// A request that never changes is put together once, for all lines.
        void send(const route_load& route, std::size_t number) override {
            std::string& bytes = route.varies() ? own_request_ : owner_->fixed_requests_[&route];
            if (route.varies() || bytes.empty()) {
                bytes = route.request_bytes(owner_->server_, number);
            }
            client_connection::send(bytes);
        }
        void give_up() override { close(); }

    private:
        void on_answer(int status) override { watcher_->on_answer(status); }
        void on_failure(const std::string& why) override { watcher_->on_failure(why); }

        http1_agent* owner_;
        request_watcher* watcher_;
        std::string own_request_;
    };

    url server_;
    std::unique_ptr<destination> place_;
    detail::poller* sockets_;
    std::size_t connections_ = 0;
    std::map<const route_load*, std::string> fixed_requests_;
};

}  // namespace

std::unique_ptr<user_agent> make_http1_agent(const url& server, std::unique_ptr<destination> place,
                                             detail::poller& sockets) {
    return std::make_unique<http1_agent>(server, std::move(place), sockets);
}

}  // namespace sluice::bench
