#pragma once

#include <map>
#include <mutex>
#include <string>

#include <sluice/server/upstream/upstream.hpp>

#include "dispatch/app_part.hpp"
#include "upstream/upstream_state.hpp"

namespace sluice::detail {

/// The upstreams of an app. Safe from any thread.
class upstream_set final : public app_part {
public:
    /// Read from the settings, and not yet in effect.
    using plan = std::map<upstream_state*, upstream_settings>;

    upstream_set(const service& served, async::manual_clock* clock)
        : served_{&served}, own_thread_{"sluice-calls", async::detail::thread_role::io, served, clock} {}

    /// Throws `std::logic_error` for a new name once a plan has been applied.
    [[nodiscard]] upstream& find(const std::string& name, std::string_view default_url);

    /// Mistakes are left for `options::check`.
    [[nodiscard]] plan plan_for(const options& all) const;
    void apply(plan next);
    [[nodiscard]] change read(const options& all) override {
        return [this, next = plan_for(all)]() mutable { apply(std::move(next)); };
    }

private:
    struct entry {
        entry(std::shared_ptr<upstream_state> made, std::string_view default_url)
            : state{std::move(made)}, default_url{default_url} {}

        std::shared_ptr<upstream_state> state;
        std::string default_url;
        upstream handle{state};
    };

    const service* served_;
    mutable std::mutex mutex_;
    std::atomic<bool> is_applied_{false};  // From then on, `entries_` is fixed.
    std::map<std::string, entry> entries_;
    overdue_calls overdue_;
    call_thread own_thread_;  // It ends first, as the last of its calls may still use an entry.
};

}  // namespace sluice::detail
