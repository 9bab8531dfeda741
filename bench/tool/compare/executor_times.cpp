#include "compare/executor_times.hpp"

#include <fmt/format.h>

#include <sluice/async/timer.hpp>

#include "load/client_connection.hpp"
#include "load/scenario.hpp"

namespace sluice::bench {
namespace {

class download final : public client_connection {
public:
    download(const destination& server, detail::poller& sockets, async::io_context& context)
        : client_connection{server, sockets}, context_{&context} {}

    std::string body;

private:
    void on_body(std::string_view piece) override { body += piece; }
    void on_answer(int) override { context_->stop(); }
    void on_failure(const std::string&) override { context_->stop(); }

    async::io_context* context_;
};

std::string fetch_metrics(const url& server) {
    const destination reached{server, true};
    async::io_context context;
    const auto sockets = detail::make_poller(context);
    download metrics{reached, *sockets, context};
    const std::string request = route_load{.path = "/metrics"}.request_bytes(server);
    async::timer patience{context, [&context] { context.stop(); }};
    patience.expire_after(std::chrono::seconds{5});
    metrics.send(request);
    context.run();
    return std::move(metrics.body);
}

}  // namespace

std::optional<executor_times> fetch_executor_times(const url& server, const std::string& executor) {
    const std::string text = fetch_metrics(server);
    const auto value_of = [&](std::string_view name) -> std::optional<double> {
        const std::string series = fmt::format("\nsluice_executor_{}{{executor=\"{}\"}} ", name, executor);
        const std::size_t start = text.find(series);
        return start == std::string::npos ? std::nullopt
                                          : std::optional{std::strtod(&text[start + series.size()], nullptr)};
    };
    const auto jobs = value_of("run_seconds_count");
    const auto waited = value_of("queue_wait_seconds_sum");
    const auto ran = value_of("run_seconds_sum");
    return jobs && waited && ran ? std::optional{executor_times{*jobs, *waited, *ran}} : std::nullopt;
}

}  // namespace sluice::bench
