#include "dispatch/caching/shared_answer.hpp"

#include <sluice/text/detail/syntax.hpp>

#include "http/field_lists.hpp"
#include "http/response_access.hpp"

namespace sluice::detail {

bool is_personal(const response& answer) noexcept {
    const status code = answer.code();
    // These four answer a request's conditions or its range, which are no part of its key.
    return code == status::partial_content || code == status::not_modified ||
           code == status::precondition_failed || code == status::range_not_satisfiable ||
           answer.is_streamed() || answer.header("Set-Cookie") || response_access::lacks_body(answer);
}

bool may_be_kept(const response& answer) {
    return answer.code() < status{300} &&
           !list_contains(combined_value(answer.headers(), "Cache-Control"), "no-store");
}

response shared_answer::copy_for(const request& req, std::string_view cache_status) const {
    const bool heeds_conditions =
        version && original.code() == status::ok && (req.method() == "GET" || req.method() == "HEAD");
    const status code = heeds_conditions ? unmet_condition(req, *version).value_or(status::ok) : status::ok;
    if (code == status::precondition_failed) {
        return problem{code};
    }
    response made;
    constexpr std::size_t room_for_more_fields = 96;
    response_access::field_lines(made).reserve(response_access::field_lines(original).size() +
                                               room_for_more_fields);
    made = original;
    if (code == status::not_modified) {
        made.set_body({}).set_status(code).remove_header("Content-Type");
    }
    add_valid_field(made, "Cache-Status", cache_status);
    return made;
}

}  // namespace sluice::detail
