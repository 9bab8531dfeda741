#pragma once

#include <span>
#include <string>
#include <string_view>

#include "background/job_store.hpp"
#include "http/request_data.hpp"
#include "http/routing/route.hpp"

namespace sluice::detail::jobs {

/// Who may see the jobs of one resource, and whose idempotency keys are the same. A job's `viewer` is the
/// resource's path, then a line for any principal. If the route's `client` has named the caller, a line comes
/// first: `@` or `~`, a digest of that name, and the route's name.
class job_owners {
public:
    /// `pattern` is the resource's, and must outlive this.
    explicit job_owners(const route_pattern& pattern) noexcept : pattern_{&pattern} {}

    void add_route(const route& background) { routes_.push_back(&background); }

    /// The resource's path, with the request's values for those of the group's prefix.
    [[nodiscard]] std::string path_for(const request& req) const;

    /// Gives a job its viewer and its keys. Throws a `problem` for a key that is too long.
    void set_viewer_and_keys(new_job& job, const route& target, const request_data& req) const;
    /// Under whom the caller's jobs are listed. Empty for a caller without an identity.
    [[nodiscard]] std::vector<std::string> owners_for(const request& req) const;
    [[nodiscard]] bool may_see(const request& req, std::string_view viewer) const;

private:
    [[nodiscard]] std::string path_and_principal(const request& req) const;
    [[nodiscard]] bool is_named_at_resource(const route& target, const request_data& req) const;

    const route_pattern* pattern_;
    std::vector<const route*> routes_;
};

/// Empty if it has none. The standard form has quotes, which most clients leave out.
[[nodiscard]] std::string_view idempotency_key(const request& req);

}  // namespace sluice::detail::jobs
