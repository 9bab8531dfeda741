#include "background/job_management.hpp"

#include <algorithm>

#include <sluice/text/detail/syntax.hpp>

#include "background/job_document.hpp"
#include "background/job_listing.hpp"

namespace sluice::detail::jobs {

task<std::optional<job_status>> retry_failed(store_thread& store, job_status job) {
    if (job.state != state::failed) {
        co_return std::nullopt;
    }
    co_await store.change(&job_store::retry, job.id);
    const std::optional<job_status> now = co_await store.watch(job.id, nullptr, {});
    co_return now == job ? std::nullopt : now;
}

task<job_page> execute(store_thread& store, job_command order) {
    if (order.verb == job_verb::list) {
        std::optional<std::vector<std::string>> owners;
        if (order.filter.owner) {
            owners.emplace(1, owner_is_principal + *order.filter.owner);
        }
        task<job_page> listing =
            list_page(store, order.filter, owners, [](const std::string&) { return true; });
        co_return co_await std::move(listing);
    }
    std::string id =
        lower_case(std::string{trim(std::string_view{order.job}.substr(order.job.rfind('/') + 1))});
    std::optional<job_status> job = co_await store.watch(id, nullptr, {});
    if (job && order.verb == job_verb::retry) {
        job = co_await retry_failed(store, *job);
    } else if (job && order.verb == job_verb::remove) {
        co_await store.change(&job_store::cancel, id);
        co_await store.change(&job_store::remove, id);
    }
    job_page outcome;
    if (job) {
        outcome.jobs.push_back(info_of(*job));
    }
    co_return outcome;
}

}  // namespace sluice::detail::jobs
