#include "monitoring/dashboard/work_shares.hpp"

#include <algorithm>

#include <sluice/executor/executor.hpp>

#include "dispatch/exchange.hpp"
#include "http/phases.hpp"
#include "monitoring/dashboard/request_sampler.hpp"

namespace sluice::detail {

namespace {

double seconds_between(async::time_point from, async::time_point until) noexcept {
    return std::max(std::chrono::duration<double>{until - from}.count(), 0.0);
}

double share_of(double part, double whole) noexcept {
    return whole > 0 ? part / whole : 0;
}

/// A newcomer replaces the one that has asked for least.
template <class Account, class Name>
Account& account_in(std::vector<Account>& known, std::uint64_t id, Name make_name) {
    constexpr std::size_t max_accounts = 16;
    auto found = std::ranges::find(known, id, &Account::id);
    if (found == known.end()) {
        found = known.size() < max_accounts ? known.emplace(found)
                                            : std::ranges::min_element(known, {}, &Account::seconds_asked);
        *found = {id, make_name()};
    }
    return *found;
}

}  // namespace

void work_shares::account::add(const account& more) noexcept {
    seconds += more.seconds;
    seconds_asked += more.seconds_asked;
    runs += more.runs;
    jobs += more.jobs;
    refusals += more.refusals;
}

void work_shares::account::fade(double factor) noexcept {
    for (double* const each : {&seconds, &seconds_asked, &runs, &jobs, &refusals}) {
        *each *= factor;
    }
}

void work_shares::on_background_job(exchange& begun) {
    const async::time_point now = begun.loop().recent_now();
    charge(begun.matched()->executor->name(), begun, run{now, now}, false);
}

void work_shares::on_response(exchange& answered, bool is_refused, async::time_point now) {
    const route* const matched = answered.matched();
    const request_context& context = answered.request.context;
    // The work of a submission is its job, and that of a cached route is the shared run.
    if (!matched || answered.endpoint.makes_job() || answered.endpoint.asks_cache()) {
        return;
    }
    if (!matched->executor) {
        for_each_activity(context, now, [&](const activity& each) {
            if (const run ran{each.start + each.waited, each.end}; each.type == activity::kind::step) {
                const bool has_run = ran.started < ran.finished;
                charge(each.name, answered, has_run ? std::optional{ran} : std::nullopt,
                       is_refused && !has_run);
            }
        });
    } else if (const auto started = context.times.time_of(moment::started)) {
        charge(matched->executor->name(), answered,
               run{*started, context.times.time_of(moment::finished).value_or(now),
                   std::max<std::size_t>(answered.endpoint.heavy_run().batch_size, 1)},
               is_refused);
    } else if (is_refused || context.times.time_of(moment::queued)) {
        charge(matched->executor->name(), answered, std::nullopt, is_refused);
    }
}

void work_shares::charge(const std::string& executor, exchange& asked, std::optional<run> ran,
                         bool is_refused) {
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (!lock) {
        return;
    }
    ledger& book = ledgers_[executor];
    const route& matched = *asked.matched();
    account& route = account_in(book.routes, matched.number, [&] { return matched.name(); });
    account added{.jobs = 1, .refusals = is_refused ? 1.0 : 0.0};
    if (ran) {
        const async::time_point from =
            asked.request.stored_job ? std::max(ran->started, book.charged_until) : ran->started;
        added.seconds = added.seconds_asked =
            seconds_between(from, ran->finished) / static_cast<double>(ran->sharers);
        added.runs = ran->started < ran->finished ? 1 : 0;
    } else {
        constexpr double unknown_cost = 0.001;
        const account& like = route.runs > 0 ? route : book.all;
        added.seconds_asked = like.runs > 0 ? like.seconds / like.runs : unknown_cost;
    }
    const std::uint64_t behind = asked.request.context.jobs.client_behind;
    account& client =
        account_in(book.clients, asked.client_id() ^ behind, [&] { return short_label_of_client(asked); });
    for (account* const each : {&book.all, &route, &client}) {
        each->add(added);
    }
}

void work_shares::charge_running(const std::string& executor, std::span<const running_job> running,
                                 async::time_point now) {
    const std::scoped_lock lock{mutex_};
    ledger& book = ledgers_[executor];
    for (const running_job& each : running) {
        if (!each.is_background) {
            continue;
        }
        const double seconds = seconds_between(std::max(each.started, book.charged_until), now);
        const account added{.seconds = seconds, .seconds_asked = seconds};
        book.all.add(added);
        for (const auto& [known, id] :
             {std::pair{&book.clients, each.client}, {&book.routes, each.kind.route}}) {
            if (const auto found = std::ranges::find(*known, id, &account::id); found != known->end()) {
                found->add(added);
            }
        }
    }
    book.charged_until = now;
}

void work_shares::fade(double factor) {
    const std::scoped_lock lock{mutex_};
    for (auto& [name, book] : ledgers_) {
        book.all.fade(factor);
        for (std::vector<account>* const known : {&book.clients, &book.routes}) {
            for (account& each : *known) {
                each.fade(factor);
            }
            std::erase_if(*known, [](const account& each) { return each.jobs < 0.1 && each.seconds < 0.1; });
        }
    }
}

void work_shares::fill(snapshot::executor_view& view) const {
    const std::scoped_lock lock{mutex_};
    const auto found = ledgers_.find(view.name);
    if (found == ledgers_.end()) {
        return;
    }
    const ledger& book = found->second;
    for (const account& each : book.clients) {
        view.clients.push_back({each.name, share_of(each.seconds, book.all.seconds),
                                share_of(each.refusals, each.jobs),
                                share_of(each.seconds_asked, book.all.seconds_asked)});
    }
    for (const account& each : book.routes) {
        view.routes.push_back({each.name, share_of(each.seconds_asked, book.all.seconds_asked)});
    }
    std::ranges::sort(view.clients, std::greater{}, &snapshot::client_share::load);
    std::ranges::sort(view.routes, std::greater{}, &snapshot::route_share::load);
}

}  // namespace sluice::detail
