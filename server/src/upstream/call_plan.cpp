#include "upstream/call_plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

call_plan::call_plan(upstream_state& target, dispatcher& thread, const call_context& context,
                     outgoing_request&& asked, bool streams_answer)
    : target{&target},
      thread{&thread},
      settings{target.settings()},
      context{context},
      asked{std::move(asked)},
      kind{std::hash<std::string_view>{}(outgoing_access::pattern(this->asked)) +
           this->asked.method().size()},
      timeout{std::clamp<std::chrono::milliseconds>(this->asked.timeout.value_or(settings->timeout),
                                                    std::chrono::milliseconds{}, std::chrono::years{1})},
      deadline{std::min(this->context.deadline, now() + timeout)},
      streams_answer{streams_answer} {
    const http_url& base = settings->connection.url;
    std::string& whole = outgoing_access::target(this->asked);
    whole.insert(0, base.path);
    if (!base.query.empty()) {
        whole.append(whole.find('?') == std::string::npos ? "?" : "&").append(base.query);
    }
}

call_source call_plan::source() const noexcept {
    std::string_view whole = asked.target();
    return {context.jobs.client ^ context.jobs.client_behind, std::hash<std::string_view>{}(cut(whole, '?'))};
}

upstream_error call_plan::failure(upstream_failure why, std::string_view text) const {
    return {why, fmt::format("{} failed: {}", call_name{asked}.at(target->name), text)};
}

}  // namespace sluice::detail
