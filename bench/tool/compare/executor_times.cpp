#include "compare/executor_times.hpp"

#include <fmt/format.h>

#include "load/single_request.hpp"

namespace sluice::bench {
namespace {

std::string fetch_metrics(const url& server) {
    detail::client_loop loop;
    const auto client = loop.make_client({.server = server, .verifies_certificate = false});
    const detail::client_request request{.method = "GET", .target = "/metrics"};
    return request_once(loop.context(), *client, &request).body;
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
