#include "upstream/upstream_set.hpp"

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

upstream& upstream_set::find(const std::string& name, std::string_view default_url) {
    const auto lock = is_applied_ ? std::unique_lock<std::mutex>{} : std::unique_lock{mutex_};
    if (const auto found = entries_.find(name); found != entries_.end()) {
        return found->second.handle;
    }
    if (is_applied_) {
        throw std::logic_error{"an upstream must be named before the app starts"};
    }
    if (static constexpr alphanumeric_and name_letters{"_-"}; name.empty() || !name_letters.has_all(name)) {
        throw config_error{fmt::format("{:?} cannot name an upstream: use letters, digits, - and _", name)};
    }
    return entries_
        .try_emplace(name, std::make_shared<upstream_state>(name, *served_, own_thread_, overdue_),
                     default_url)
        .first->second.handle;
}

upstream_set::plan upstream_set::plan_for(const options& all) const {
    const options section = all.section("upstreams");
    const std::scoped_lock lock{mutex_};
    plan next;
    for (const auto& [name, each] : entries_) {
        const bool needs_no_url = each.state->has_stand_in() && each.default_url.empty();
        next.emplace(each.state.get(),
                     read_upstream_settings(section.section(name),
                                            needs_no_url ? "http://stand-in.invalid" : each.default_url));
    }
    return next;
}

void upstream_set::apply(plan next) {
    const std::scoped_lock lock{mutex_};
    is_applied_ = true;
    for (auto& [state, settings] : next) {
        state->configure(std::move(settings));
    }
}

}  // namespace sluice::detail
