#include "background/job_listing.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "background/job_document.hpp"

namespace sluice::detail::jobs {

namespace {

// A page looks at so many jobs at most, in steps between which the store serves others.
constexpr std::size_t jobs_in_a_step = 250;
constexpr int max_steps = 20;

std::int64_t serial_of_page(std::string token) {
    const std::optional<std::int64_t> serial =
        token.empty() ? newest_serial : from_text<std::int64_t>(std::move(token));
    if (!serial || *serial <= 0 || *serial > newest_serial) {
        throw problem{status::bad_request, "the page is not one that a list of jobs has given as its `next`"};
    }
    return *serial;
}

/// A route's name is as in "POST, PUT /echo".
bool is_of_route(const job_status& job, std::string_view wanted) {
    const auto split = [](std::string_view name) {
        const std::size_t slash = std::min(name.find('/'), name.size());
        return std::pair{trim(name.substr(0, slash)), name.substr(slash)};
    };
    const auto [methods, pattern] = split(job.route);
    const auto [method, wanted_pattern] = split(trim(wanted));
    return wanted.empty() || (pattern == wanted_pattern &&
                              (method.empty() || method == methods || list_contains(methods, method)));
}

}  // namespace

task<job_page> list_page(store_thread& store, job_filter filter,
                         std::optional<std::vector<std::string>> owners,
                         std::function<bool(const std::string& viewer)> may_see) {
    if (filter.limit < 1 || filter.limit > max_jobs_in_a_page) {
        throw problem{status::bad_request, fmt::format("the limit must be from 1 to {}", max_jobs_in_a_page)};
    }
    const std::vector<std::string> lists =
        owners.value_or(std::vector<std::string>{std::string{every_owner}});
    job_page page;
    std::int64_t before = serial_of_page(filter.page);
    for (int step = 0; step < max_steps; ++step) {
        const std::size_t count = step == 0 ? std::min(filter.limit + 1, jobs_in_a_step) : jobs_in_a_step;
        task<job_slice> reading = store.list(lists, before, count, step > 0);
        const job_slice found = co_await std::move(reading);
        for (const job_status& each : found.jobs) {
            if ((!filter.state || public_state(each.state) == *filter.state) &&
                is_of_route(each, filter.route) && may_see(each.viewer)) {
                if (page.jobs.size() == filter.limit) {
                    page.next = std::to_string(each.serial + 1);
                    co_return page;
                }
                page.jobs.push_back(info_of(each));
            }
        }
        if (found.rest_before == 0) {
            co_return page;
        }
        before = found.rest_before;
    }
    page.next = std::to_string(before);
    co_return page;
}

}  // namespace sluice::detail::jobs
