#include "background/schedules.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/credentials.hpp"
#include "plumbing/base64.hpp"
#include "plumbing/sha1.hpp"

namespace sluice::detail::jobs {

void schedules::add(std::string_view expression, std::string_view zone, job_request job) {
    std::string text = fmt::format("{:?}{:?}{:?}{:?}{:?}{:?}", expression, zone, job.method, job.target,
                                   job.principal, job.body);
    for (const auto& [field, value] : job.headers) {
        if (equals_ignoring_case(field, "Idempotency-Key")) {
            throw config_error{
                "a schedule cannot have an Idempotency-Key, which would make all its runs one job. Remove "
                "the header: each run is stored once anyway"};
        }
        if (!is_credential(field)) {  // A token that is replaced does not make it another schedule.
            text += fmt::format("{:?}{:?}", field, value);
        }
    }
    std::string name = encode_base64(sha1_of(text));
    try {
        entries_.push_back({std::move(name), cron{expression, load_zone(zone)}, std::move(job)});
    } catch (const config_error& mistake) {
        throw config_error{fmt::format("the schedule {:?} is not valid: {}", expression, mistake.what())};
    }
}

std::vector<job_request> schedules::jobs() const {
    std::vector<job_request> all;
    std::ranges::transform(entries_, std::back_inserter(all), &entry::job);
    return all;
}

void schedules::submit_due(store_thread& store, const submitter& submit, const async::logger& log) {
    using namespace std::chrono_literals;
    for (entry& each : entries_) {
        schedule_times known;
        if (each.is_being_submitted || store.now() < each.next_look ||
            !store.transact([&](job_store& jobs) { known = jobs.times_of_schedule(each.name); })) {
            continue;
        }
        if (std::exchange(each.last_run, known.last_run) != known.last_run) {
            each.next_run = each.times.next_after(std::chrono::floor<std::chrono::seconds>(known.last_run))
                                .value_or(std::chrono::sys_days{std::chrono::year{9999} / 1 / 1});
        }
        if (known.now < each.next_run) {  // The clock may be set meanwhile.
            each.next_look =
                store.now() + std::min<std::chrono::milliseconds>(each.next_run - known.now, 10s);
            continue;
        }
        each.is_being_submitted = true;
        thread_.post([&store, &each, submit, log] {
            auto pause = 0s;
            try {
                submit(each.job, {each.name, each.next_run});
            } catch (...) {
                pause = 10s;
                log.error(fmt::format("the scheduled job {} {} is not stored, and will be tried again: {}",
                                      each.job.method, each.job.target,
                                      async::detail::describe(std::current_exception())));
            }
            store.post([&store, &each, pause] {
                each.is_being_submitted = false;
                each.next_look = store.now() + pause;
            });
        });
    }
}

}  // namespace sluice::detail::jobs
