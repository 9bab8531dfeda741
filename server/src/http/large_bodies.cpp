#include "http/large_bodies.hpp"

#include <algorithm>
#include <vector>

#include <sluice/server/detail/read_ahead.hpp>
#include <sluice/server/detail/shape.hpp>

#include "http/request_data.hpp"

namespace sluice::detail {
namespace {

/// Whether `test` holds for the type, or for any within it.
bool any_type_in(const shape& outermost, bool (*test)(const shape&)) {
    std::vector<const shape*> found{&outermost};
    const auto add_shape = [&found](const shape* inner) {
        if (inner && std::ranges::count(found, inner) == 0) {
            found.push_back(inner);
        }
    };
    const auto add = [&](shape::getter inner) { add_shape(inner ? &inner() : nullptr); };
    for (std::size_t next = 0; next < found.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
        const shape& type = *found[next];
        if (test(type)) {
            return true;
        }
        if (type.kind == value_kind::converted) {
            continue;  // It is a built-in one, which owns what it gives.
        }
        add(type.item);
        add(type.key);
        std::ranges::for_each(type.alternatives, add);
        if (type.kind == value_kind::record) {
            std::ranges::for_each(type.rules().members, add_shape, &member_rules::type);
        }
    }
    return false;
}

bool has_user_checks(const shape& type) {
    const auto is_checked = [](const member_rules& each) {
        return each.constraints && !each.constraints->checks.empty();
    };
    return type.kind == value_kind::record &&
           (!type.rules().checks.empty() || std::ranges::any_of(type.rules().members, is_checked));
}

}  // namespace

bool may_read_off_thread(const shape& type, offload_policy allowed) {
    return allowed == offload_policy::any_code ||
           (allowed == offload_policy::library_code && !any_type_in(type, [](const shape& each) {
                return each.has_user_code || has_user_checks(each);
            }));
}

bool may_write_off_thread(const shape& type, offload_policy allowed) {
    return allowed != offload_policy::nothing &&
           !any_type_in(type, [](const shape& each) { return each.may_view; }) &&
           (allowed == offload_policy::any_code ||
            !any_type_in(type, [](const shape& each) { return each.has_user_code; }));
}

std::shared_ptr<void> take_read_ahead(const request& req, handler_needs::argument_reader reader) {
    large_bodies::argument_made_ahead& made = request_data::of(req).read_ahead;
    if (made.reader != reader) {
        return nullptr;
    }
    const large_bodies::argument_made_ahead taken = std::exchange(made, {});
    if (taken.error) {
        std::rethrow_exception(taken.error);
    }
    return taken.value;
}

}  // namespace sluice::detail
