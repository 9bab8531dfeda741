#include "fairness/overload_rule.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include <sluice/executor/detail/batch.hpp>

namespace sluice::detail {
namespace {

/// A bound on each search, as the lists are short but for the moment when an overload is found.
constexpr std::size_t max_looked_at = 64;

/// Nobody waits for a background job, and a request counts once however many jobs it has at a time.
bool is_ruled(const queue_entry& job) noexcept {
    return job.submission.options.client_is_waiting || job.submission.options.began_as;
}
bool is_gauged(const queue_entry& job) noexcept {
    return is_ruled(job) && !job.submission.options.has_sibling;
}

/// Whether the job's client, or its flow if that client is `within`, has had more worker time than a newcomer
/// starts with.
bool is_ahead(const queue_entry& job, const client_share* within) noexcept {
    const client_share& client = *job.its_flow->client;
    return &client == within ? client.routes.is_ahead(*job.its_flow)
                             : job.its_lane->at(job.order_level).clients.is_ahead(client);
}

template <class Places, class Test>
queue_entry* find_job(Places&& places, Test test) noexcept {
    std::size_t looked_at = 0;
    for (auto each = places.begin(); each != places.end() && looked_at++ < max_looked_at; ++each) {
        if (test(*each->job)) {
            return each->job;
        }
    }
    return nullptr;
}

void enlist(queue_entry& job, group_place& place, overload_group::job_list& list) noexcept {
    place.job = &job;
    place.list = &list;
    list.push_back(place);
}

void delist(group_place& place) noexcept {
    if (overload_group::job_list* const list = std::exchange(place.list, nullptr)) {
        list->erase(list->iterator_to(place));
    }
}

void delist_from(queue_entry& job, std::size_t first_group) noexcept {
    std::ranges::for_each(std::span{job.groups}.subspan(first_group), delist);
}

void count_arrival(overload_group& whole, overload_group& member) noexcept {
    constexpr double memory = 256;
    ++whole.arrivals;
    const auto since = static_cast<double>(whole.arrivals - std::exchange(member.counted_at, whole.arrivals));
    member.recent_arrivals = member.recent_arrivals * std::exp(-since / memory) + 1;
    whole.usual_arrivals += (member.recent_arrivals - whole.usual_arrivals) / 32;
}

/// Of a group of several flows, the job that is least entitled to its place.
queue_entry& victim_in(overload_group& group, const client_share* heaviest) noexcept {
    const auto is_greedy = [heaviest](const queue_entry& each) {
        const client_share* const client = each.its_flow->client;
        if (heaviest->waiting.jobs <= 1) {
            return is_ahead(each, nullptr);
        }
        return client == heaviest &&
               (each.its_flow->waiting.jobs > 1 || client->routes.size() == client->waiting.jobs);
    };
    queue_entry* const greedy = find_job(group.fresh, is_greedy);
    return greedy ? *greedy : *group.fresh.front().job;
}

}  // namespace

bool overload_rule::nested_groups::spares_at(std::size_t index) const noexcept {
    constexpr std::size_t max_spared = 16;
    return index > 0 && all[index - 1]->recent_arrivals + 2 < all[index]->usual_arrivals / 2 &&
           all[index]->spared.size() < max_spared;
}

overload_rule::nested_groups overload_rule::groups_of(const queue_entry& job) noexcept {
    client_share& client = *job.admitting_flow->client;
    nested_groups groups;
    for (overload_group* const each :
         {&job.admitting_flow->overload, job.admitting_flow->name != 0 ? &client.named : nullptr,
          &levels_[index_of(client.key.level)]}) {
        if (each && (groups.size == 0 || !groups.last().gauge.is_overloaded())) {
            groups.all[groups.size++] = each;
        }
    }
    return groups;
}

void overload_rule::on_arrival(const queue_entry& job, async::time_point now, std::size_t places) noexcept {
    if (job.submission.options.has_sibling) {
        protect_first_job(job);
    }
    if (!is_gauged(job)) {
        return;
    }
    const nested_groups groups = groups_of(job);
    bool is_captured = false;
    for (std::size_t index = 0; index < groups.size; ++index) {
        overload_group& group = *groups.all[index];
        if (is_captured) {
            group.gauge.forget_growth();
            continue;
        }
        if (job.is_protected) {
            group.gauge.on_later_arrival(now, group.waiting(), {places, cost_});
            continue;
        }
        if (index > 0 && group.waiting() > 0) {
            count_arrival(group, *groups.all[index - 1]);
        }
        group.gauge.on_arrival(now, group.waiting(), {places, cost_});
        is_captured = group.gauge.is_overloaded() && index + 1 < groups.size;
        if (is_captured) {
            for (overload_group::job_list* const list : {&group.fresh, &group.spared, &group.begun}) {
                std::ranges::for_each(*list,
                                      [index](group_place& each) { delist_from(*each.job, index + 1); });
            }
        }
    }
}

/// Steps that are awaited together are accepted together, as each is of no use without the others.
void overload_rule::protect_first_job(const queue_entry& sibling) noexcept {
    queue_entry* const first =
        find_job(sibling.admitting_flow->overload.fresh | std::views::reverse, [&](const queue_entry& each) {
            return each.submission.options.request == sibling.submission.options.request;
        });
    if (first) {
        delist_from(*first, 0);
        first->is_protected = first->skips_estimates = true;
        on_add(*first);
    }
}

void overload_rule::on_add(queue_entry& job) noexcept {
    if (!is_ruled(job)) {
        return;
    }
    if (job.is_protected) {
        enlist(job, job.on_route, job.admitting_flow->history->begun_on_route());
    }
    const nested_groups groups = groups_of(job);
    for (std::size_t index = 0; index < groups.size; ++index) {
        overload_group& group = *groups.all[index];
        overload_group::job_list& unless_begun = groups.spares_at(index) ? group.spared : group.fresh;
        enlist(job, job.groups[index], job.is_protected ? group.begun : unless_begun);
    }
}

void overload_rule::on_leave(queue_entry& job, bool starts) noexcept {
    delist(job.on_route);
    delist_from(job, 0);
    if (!starts || !is_gauged(job)) {
        return;
    }
    const nested_groups groups = groups_of(job);
    for (overload_group* const group : std::span{groups.all}.first(groups.size)) {
        if (job.submission.options.continues) {
            group->gauge.on_later_start(job.started);
        } else {
            group->gauge.on_start(job.started, group->waiting());
            group->last_wait = job.started - job.submission.submitted;
        }
    }
}

/// A few hasty callers are no reason to refuse those that wait far longer.
void overload_rule::on_timeout(const queue_entry& job, async::duration allowed) noexcept {
    const nested_groups groups = groups_of(job);
    for (overload_group* const group : std::span{groups.all}.first(groups.size)) {
        if (is_gauged(job) && allowed < group->last_wait / 2) {
            group->gauge.discount();
        }
    }
}

/// A member of a batch is charged its part, but holds its place for all of the time.
void overload_rule::on_finish(const queue_entry& job, async::duration cost) noexcept {
    const batch_member* const member = job.submission.options.batch;
    cost_.learn(cost * static_cast<async::duration::rep>(member ? member->function->max_size : 1));
}

overload_rule::excess overload_rule::excess_for(const queue_entry& job, const client_share* heaviest,
                                                std::size_t places, bool may_shed) noexcept {
    const nested_groups groups = groups_of(job);
    overload_group& group = groups.last();
    if (!is_ruled(job) || !group.gauge.is_overloaded() || groups.spares_at(groups.size - 1)) {
        return {};
    }
    const std::size_t length = group.gauge.short_length(places);
    const std::size_t begun =
        std::min(group.begun.size(), job.admitting_flow->history->begun_on_route().size());
    if (begun >= length || (!may_shed && group.fresh.size() + begun >= length)) {
        return {.refuses_arrival = true};
    }
    // A client that is behind can catch up only with a job waiting.
    const std::size_t room_for_fairness = groups.size > 1 ? 4 : 0;
    if (group.fresh.size() + begun < length + room_for_fairness) {
        return {};
    }
    if (groups.size == 1) {
        return {group.fresh.front().job};
    }
    return {&victim_in(group,
                       &group == &job.admitting_flow->client->named ? job.admitting_flow->client : heaviest)};
}

bool overload_rule::runs_newest_first(const queue_entry& waiting) noexcept {
    const nested_groups groups = groups_of(waiting);
    return groups.last().gauge.is_overloaded() &&
           waiting.groups[groups.size - 1].list == &groups.last().fresh;
}

queue_entry& overload_rule::choose(queue_entry& next) noexcept {
    if (next.is_protected || !is_ruled(next)) {
        return next;
    }
    const nested_groups groups = groups_of(next);
    const bool is_pressed =
        std::ranges::any_of(std::span{groups.all}.first(groups.size),
                            [](const overload_group* each) { return each->gauge.is_growing(); });
    if (!is_pressed && next.deadline == no_deadline) {
        return next;
    }
    // To begin one more request would make the others late. A stream may have no end, so it only takes turns.
    queue_entry* chosen =
        find_job(next.admitting_flow->history->begun_on_route(), [&](const queue_entry& each) {
            return each.submission.options.client_is_waiting &&
                   (is_pressed || each.deadline != no_deadline) && each.order_level == next.order_level &&
                   each.its_lane == next.its_lane;
        });
    if (!chosen && runs_newest_first(next)) {
        const client_share* const client = next.its_flow->client;
        chosen = find_job(groups.last().fresh | std::views::reverse, [&](const queue_entry& each) {
            const bool is_comparable = each.its_flow->client != client || each.its_flow->name != 0;
            return each.its_flow == next.its_flow ||
                   (is_comparable && each.its_lane == next.its_lane && !is_ahead(each, client));
        });
    }
    return chosen ? *chosen : next;
}

}  // namespace sluice::detail
