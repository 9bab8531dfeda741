#include <sluice/async/io_context.hpp>
#include <sluice/middleware/rate_limit.hpp>
#include <sluice/settings/options.hpp>

#include "http/request_data.hpp"
#include "middleware/token_bucket_table.hpp"

namespace sluice::detail {
namespace {

std::unique_ptr<token_bucket_table> allowances_for(const rate_limit_options& options) {
    const std::uint32_t burst = options.burst.value_or(options.requests);
    if (options.requests == 0 || burst == 0 || options.per.count() <= 0 || options.max_clients == 0) {
        throw config_error{
            "rate_limit: .requests, .per, .burst and .max_clients must be above 0, as in "
            "{.requests = 100, .per = 1min}"};
    }
    const std::chrono::duration<double> interval =
        std::chrono::duration<double>{options.per} / options.requests;
    if (interval < async::duration{1} || interval * burst > std::chrono::years{10}) {
        throw config_error{
            "rate_limit: a request must take at least 1 ns to earn, and a burst at most 10 years; change "
            ".per"};
    }
    return std::make_unique<token_bucket_table>(std::chrono::round<async::duration>(interval), burst,
                                                options.max_clients);
}

/// The prefix keeps a client-chosen key from colliding with another client's address.
std::string allowance_key(const request& req, const per_request<std::string>& own_key) {
    if (const std::string key = own_key ? own_key(req) : ""; !key.empty()) {
        return 'k' + key;
    }
    return 'a' + std::string{request_data::of(req).peer->address.client_prefix()};
}

}  // namespace
}  // namespace sluice::detail

sluice::middleware sluice::rate_limit(rate_limit_options options) {
    std::unique_ptr<detail::token_bucket_table> table = detail::allowances_for(options);
    auto admit = [table = std::move(table),
                  key = std::move(options.key)](const request& req) -> std::optional<response> {
        const async::duration wait =
            table->try_spend(detail::allowance_key(req, key), async::io_context::current().now());
        if (wait == async::duration{}) {
            return std::nullopt;
        }
        return response{problem{status::too_many_requests, "the rate limit has been reached"}}.set_header(
            "Retry-After", std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count()));
    };
    return {std::move(admit), [](route_description& route) {
                route.answers.try_emplace(status::too_many_requests, 1,
                                          route_description::content{"application/problem+json"});
            }};
}
