#include "load/single_request.hpp"

#include <sluice/async/timer.hpp>

namespace sluice::bench {
namespace {

struct single_exchange final : detail::client_exchange {
    explicit single_exchange(async::io_context& loop) noexcept : loop{&loop} {}

    bool on_head(const detail::answer_head&) override { return true; }
    bool on_body(std::string_view piece) override {
        outcome.body += piece;
        return true;
    }
    void on_end() noexcept override { loop->stop(); }
    void on_failure(const upstream_error& error) noexcept override {
        outcome.failure = error;
        loop->stop();
    }

    async::io_context* loop;
    single_outcome outcome;
};

}  // namespace

single_outcome request_once(async::io_context& loop, detail::http_client& client,
                            const detail::client_request* request) {
    single_exchange exchange{loop};
    async::timer patience{loop, [&] {
                              client.give_up(exchange);
                              exchange.on_failure({upstream_failure::unreachable, "it took more than 5 s"});
                          }};
    patience.expire_after(std::chrono::seconds{5});
    loop.post([&] { request ? client.start(exchange, *request) : client.connect(exchange); });
    loop.run();
    loop.restart();
    return std::move(exchange.outcome);
}

}  // namespace sluice::bench
