// The fair order and the admission policy alone: no executor, thread or clock.

#include <deque>
#include <string>

#include <doctest/doctest.h>

#include "fairness/admission_policy.hpp"

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

class bare_queue {
public:
    struct job : job_submission, queue_entry {
        explicit job(const job_submission& asked)
            : job_submission{asked}, queue_entry{static_cast<const job_submission&>(*this)} {}
    };

    bare_queue() { policy.served_by = {.workers = 1, .has_priorities = true}; }
    ~bare_queue() {
        for (queue_entry* const each : order.all_waiting()) {
            order.remove(*each);
        }
    }
    bare_queue(const bare_queue&) = delete;
    bare_queue& operator=(const bare_queue&) = delete;

    /// A client is a letter.
    std::optional<job_outcome> offer(char client, job_options options = {}) {
        options.client = static_cast<unsigned char>(client);
        job& added = jobs_.emplace_back(job_submission{options, now});
        flow& its_flow = order.flow_for({options.client, options.level, {}}, options.kind, options.weight,
                                        options.client_behind);
        added.order_level = options.level;
        policy.assess(added, its_flow);
        const verdict judged = policy.judge(added, its_flow, now, nullptr, [this](queue_entry& victim) {
            shed += static_cast<char>(victim.submission.options.client);
            order.remove(victim);
        });
        if (!judged.refusal) {
            order.add(added, its_flow, order.lane_for({}));
        }
        return judged.refusal;
    }

    void offer_each(std::string_view clients, const job_options& options = {}) {
        for (const char client : clients) {
            CHECK(!offer(client, options));
        }
    }

    /// Runs all that waits, and gives the clients in their order. A client's jobs take `cost_of(client)`.
    template <class Cost>
    std::string serve(Cost cost_of) {
        std::string served;
        while (lane::level_queue* const level = order.lane_for({}).next_level()) {
            queue_entry& next = *order.next(*level);
            if (policy.reason_not_to_start(next, now)) {
                served += '-';
                order.remove(next);
                continue;
            }
            served += static_cast<char>(next.submission.options.client);
            run(next, cost_of(served.back()));
        }
        return served;
    }
    std::string serve() {
        return serve([](char) { return 10ms; });
    }
    void serve_one(async::duration cost) { run(*order.next(*order.lane_for({}).next_level()), cost); }

private:
    void run(queue_entry& next, async::duration cost) {
        next.started = now;
        order.start(next);
        now += cost;
        admission_policy::learn(next, now, true, std::nullopt);
        order.finish(next, cost);
    }

    std::deque<job> jobs_;

public:
    fair_order order;
    admission_policy policy{order};
    async::time_point now{1h};
    std::string shed;
};

TEST_CASE("a fair order shares time, not jobs, by the clients' weights") {
    bare_queue queue;
    SUBCASE("equal clients alternate") {
        queue.offer_each("aaabb");
        CHECK(queue.serve() == "ababa");
    }
    SUBCASE("a costly client runs less often") {
        queue.offer_each("aabbbbb");
        CHECK(queue.serve([](char client) { return client == 'a' ? 35ms : 10ms; }) == "abbbbab");
    }
    SUBCASE("a heavy weight runs more often") {
        queue.offer_each("aa");
        queue.offer_each("bbbbb", {.weight = 3.5});
        CHECK(queue.serve() == "abbbbab");
    }
    SUBCASE("a higher level goes first") {
        queue.offer_each("aa");
        queue.offer_each("b", {.level = priority::high});
        CHECK(queue.serve() == "baa");
    }
    CHECK(queue.order.unfinished_jobs() == 0);
    CHECK(queue.order.waiting().cost == 0ms);
}

TEST_CASE("a full queue sheds a lower level or a heavier client, and otherwise refuses") {
    bare_queue queue;
    queue.policy.limits.max_queue = 3;
    queue.offer_each("l", {.level = priority::low});
    queue.offer_each("aaa");
    queue.offer_each("ab");
    CHECK(queue.shed == "la");
    CHECK(queue.offer('a') == job_outcome::queue_full);
    CHECK(queue.offer('l', {.level = priority::low}) == job_outcome::queue_full);
    CHECK(queue.serve() == "abaa");
}

TEST_CASE("the policy bounds the bytes that wait") {
    bare_queue queue;
    queue.policy.limits.max_queue_bytes = 100;
    queue.offer_each("aa", {.bytes = 45});
    CHECK(queue.offer('a', {.bytes = 20}) == job_outcome::bytes_full);
    CHECK(!queue.offer('b', {.bytes = 20}));
    CHECK(queue.shed == "a");
}

TEST_CASE("the policy refuses what it has learnt would be late, and starts nothing that is") {
    bare_queue queue;
    queue.offer_each("aaaaa");
    CHECK(queue.serve() == "aaaaa");

    queue.offer_each("aaa", {.timeout = 40ms});
    CHECK(queue.offer('a', {.timeout = 40ms}) == job_outcome::too_late);
    CHECK(queue.offer('a', {.caller_timeout = 40ms}) == job_outcome::too_late);
    CHECK(!queue.offer('b', {.timeout = 40ms}));
    queue.now += 40ms;
    CHECK(queue.serve() == "----");
}

TEST_CASE("where a waiting job cannot be taken back, an overload refuses new ones instead") {
    bare_queue queue;
    queue.policy.served_by.is_local = false;
    int accepted = 0;
    for (int round = 0; round < 200; ++round) {
        for (int sent = 0; sent < 3; ++sent) {
            accepted += !queue.offer('a') && round >= 100 ? 1 : 0;
        }
        queue.serve_one(100ms);
    }
    CHECK(queue.shed.empty());
    CHECK(accepted == 100);
    CHECK(queue.order.waiting().jobs <= 2);
}

}  // namespace
}  // namespace sluice::detail
