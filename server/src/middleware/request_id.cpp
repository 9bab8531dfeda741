#include <fmt/format.h>

#include <sluice/middleware/request_id.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "middleware/ids.hpp"

namespace sluice::detail {
namespace {

/// The id is logged unescaped, so it must be short and unable to forge another part of a log record.
bool is_well_formed_id(std::string_view id) noexcept {
    static constexpr alphanumeric_and id_letters{"-_.:/+=@"};
    return !id.empty() && id.size() <= 128 && id_letters.has_all(id);
}

}  // namespace
}  // namespace sluice::detail

sluice::middleware sluice::request_id(request_id_options options) {
    if (!detail::is_token(options.header)) {
        throw config_error{fmt::format(
            "request_id: '{}' cannot be the name of a header field; give .header one like 'X-Request-Id'",
            options.header)};
    }
    return [options = std::move(options)](request& req, next rest) -> task<response> {
        std::string id{req.header(options.header).value_or("")};
        if (!options.accept_incoming || !detail::is_well_formed_id(id)) {
            id = detail::random_id() + detail::random_id();
        }
        detail::add_to_log_prefix(req, id);
        req.attach(correlation_id{id});
        response answer = co_await rest();
        answer.set_header(options.header, id);
        co_return answer;
    };
}
