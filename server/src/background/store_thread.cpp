#include "background/store_thread.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/executor/detail/redis_script.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "background/job_files.hpp"
#include "dispatch/job_format.hpp"

namespace sluice::detail::jobs {

namespace {

constexpr std::chrono::milliseconds busy_tick{100};
constexpr std::chrono::milliseconds idle_tick{1000};
/// Submissions wait in memory while the store is slow. One is accepted whatever its size.
constexpr std::size_t max_unstored_bytes = std::size_t{128} << 20U;
/// Requests that have left can add to what the thread has yet to look at, while a store stalls.
constexpr std::size_t max_unserved = 131'072;

/// One commit takes so many submissions, up to and above that size.
constexpr std::size_t small_job_bytes = 262'144;
constexpr std::size_t small_job_slots = 256;
constexpr std::size_t large_job_slots = 4;
/// Work that cannot be grouped gets as many slots as fit into that time. The second keeps the thread busy.
constexpr std::chrono::milliseconds lone_work_in_turn{10};
constexpr std::int64_t min_lone_slots = 2;
constexpr std::int64_t max_lone_slots = 16;
/// Only for a burst: in an overload the queues are short. Each that waits is a request.
constexpr std::size_t max_waiting_for_store = 65'536;
constexpr std::string_view store_is_busy = "the store of background jobs is overloaded";

}  // namespace

/// Carries one result to a task, which may have been cancelled by then.
template <class T>
struct store_thread::reply {
    void give(T result) {
        value = std::move(result);
        ready.notify();
    }
    void fail() { ready.notify(); }

    task<T> take() {
        co_await ready.wait();
        if (!value) {
            throw store_error{"the store has failed"};
        }
        co_return std::move(*value);
    }

    std::optional<T> value;
    async::detail::wakeup ready;
    std::atomic<bool> is_abandoned{false};
    bool is_overdue = false;  // For the store's thread.
};

store_thread::store_thread(std::unique_ptr<job_store> store, std::string name, metrics& registry,
                           const async::io_context_options& options)
    : store_{std::move(store)},
      name_{std::move(name)},
      log_{options.log},
      errors_{&registry.counter("sluice_background_store_errors_total",
                                "Transactions that the store has failed.")},
      loop_{options},
      lone_slots_{min_lone_slots} {
    small_jobs_.configure(small_job_slots, max_waiting_for_store);
    large_jobs_.configure(large_job_slots, max_waiting_for_store);
    unbatched_slots_.configure(lone_slots_, max_waiting_for_store);
}

void store_thread::start(turn_callback each_turn) {
    on_turn_ = std::move(each_turn);
    post([] {});
    thread_.start("sluice-store", thread_role::other, [this] {
        redis::block_signals();
        std::ignore = threadpool::this_thread::set_nice(threadpool::detail::nice_below_io_threads());
        threadpool::detail::request_short_slices();
        run_until_stopped(loop_);
    });
}

task<std::optional<slot_pool::slot>> store_thread::slot_to_add(std::size_t bytes) {
    return (bytes <= small_job_bytes ? small_jobs_ : large_jobs_).acquire_for_request(false, store_is_busy);
}

task<receipt> store_thread::add(new_job job) {
    if (unstored_bytes_ > max_unstored_bytes) {
        co_return receipt{verdict::unavailable};
    }
    unstored_bytes_ += job.work.request.size();
    const auto result = std::make_shared<reply<receipt>>();
    post([this, result, job = std::move(job)]() mutable {
        const std::size_t size = job.work.request.size();
        submissions_.push(std::move(job), [this, result, size](receipt given) {
            unstored_bytes_ -= size;
            result->give(std::move(given));
        });
    });
    co_return co_await result->take();
}

task<std::optional<job_status>> store_thread::watch(std::string id, status_predicate is_ready,
                                                    async::duration patience, std::stop_token hurry) {
    const auto result = std::make_shared<status_reply>();
    ask([this, id, result, is_ready = std::move(is_ready), until = now() + patience] {
        watchers_.emplace(id, watcher{is_ready, deadlines_.emplace(until, id), result});
        stale_.insert(id);
    });
    const std::stop_callback on_hurry{std::move(hurry),
                                      std::function<void()>{[&] { end_watch(id, result); }}};
    try {
        co_return co_await result->take();
    } catch (const async::cancelled&) {
        end_watch(id, result);
        throw;
    }
}

void store_thread::end_watch(const std::string& id, std::shared_ptr<status_reply> result) {
    post([this, id, result = std::move(result)] {
        result->is_overdue = true;
        stale_.insert(id);
    });
}

template <class T>
task<T> store_thread::run_alone(std::function<T(job_store&)> work, bool continues) {
    const std::optional<slot_pool::slot> slot =
        co_await unbatched_slots_.acquire_for_request(continues, store_is_busy);
    if (slot) {
        unbatched_slots_.resize(lone_slots_);
    }
    const auto result = std::make_shared<reply<T>>();
    ask([this, result, work = std::move(work)] {
        if (result->is_abandoned) {
            return;
        }
        const auto began = std::chrono::steady_clock::now();
        T found{};
        const bool worked = transact([&](job_store& store) { found = work(store); });
        lone_cost_.learn(std::chrono::steady_clock::now() - began + async::duration{1});
        lone_slots_ = static_cast<std::size_t>(std::clamp<std::int64_t>(
            lone_work_in_turn / lone_cost_.highest(), min_lone_slots, max_lone_slots));
        worked ? result->give(std::move(found)) : result->fail();
    });
    try {
        co_return co_await result->take();
    } catch (const async::cancelled&) {
        result->is_abandoned = true;
        throw;
    }
}

task<std::optional<stored_result>> store_thread::response_of(std::string id, bool continues) {
    return run_alone<std::optional<stored_result>>(
        [id = std::move(id)](job_store& store) {
            std::string bytes = store.response_of(id);
            std::string file = take_file_name(bytes);
            return bytes.empty() ? std::nullopt
                                 : std::optional{stored_result{unpack_response(bytes), std::move(file)}};
        },
        continues);
}

task<job_slice> store_thread::list(std::vector<std::string> owners, std::int64_t before, std::size_t count,
                                   bool continues) {
    return run_alone<job_slice>(
        [=, owners = std::move(owners)](job_store& store) {
            job_slice all;
            for (const std::string& owner : owners) {
                job_slice own = store.list(owner, before, count);
                std::ranges::move(own.jobs, std::back_inserter(all.jobs));
                all.rest_before = std::max(all.rest_before, own.rest_before);
            }
            std::erase_if(all.jobs, [&](const job_status& each) { return each.serial < all.rest_before; });
            std::ranges::sort(all.jobs, std::greater{}, &job_status::serial);
            return all;
        },
        continues);
}

task<> store_thread::change(void (job_store::*how)(const std::string&), std::string id) {
    task<bool> changing = run_alone<bool>(
        [this, how, id = std::move(id)](job_store& store) {
            is_tick_due_ = true;
            (store.*how)(id);
            return true;
        },
        false);
    co_await std::move(changing);
}

void store_thread::ask(async::unique_function<void()> work) {
    if (unserved_ >= max_unserved) {
        throw store_error{"the store is too slow"};
    }
    ++unserved_;
    post([this, work = std::move(work)]() mutable {
        --unserved_;
        work();
    });
}

void store_thread::post(async::unique_function<void()> work) {
    loop_.post([this, work = std::move(work)]() mutable {
        work();
        if (!std::exchange(is_turn_posted_, true)) {
            loop_.post([this] {
                is_turn_posted_ = false;
                take_turn();
            });
        }
    });
}

void store_thread::end_watches() {
    ends_watches_ = true;
    post([this] { is_tick_due_ = true; });
}

bool store_thread::transact(const std::function<void(job_store&)>& work) {
    try {
        work(*store_);
        store_->commit();
        return true;
    } catch (const std::exception& failure) {
        store_->roll_back();
        errors_->add();
        if (complaints_.allows(now())) {
            log_.error(fmt::format("jobs.store: {} cannot be used, and will be tried again: {}", name_,
                                   failure.what()));
        }
        return false;
    }
}

void store_thread::take_turn() {
    const bool is_tick = std::exchange(is_tick_due_, false) || now() >= next_tick_;
    if (is_tick) {
        last_tick_ = now();
    }
    if (!submissions_.empty()) {
        transact([this](job_store& store) { submissions_.flush(store, now(), !ends_watches_); });
    }
    const bool is_busy = on_turn_(is_tick);
    if (has_old_watchers_) {
        note_changes();
    }
    answer_watchers();
    has_old_watchers_ = !watchers_.empty();
    next_tick_ = last_tick_ + (is_busy || has_old_watchers_ || !submissions_.empty() ? busy_tick : idle_tick);
    ticker_.expire_at(next_tick_);
}

void store_thread::note_changes() {
    std::optional<std::vector<std::string>> changed;
    if (!ends_watches_) {
        transact([&](job_store& store) { changed = store.changes(); });
    }
    if (!changed) {
        for (const auto& [id, waiting] : watchers_) {
            stale_.insert(stale_.end(), id);
        }
        return;
    }
    stale_.insert(changed->begin(), changed->end());
    std::for_each(deadlines_.begin(), deadlines_.upper_bound(now()),
                  [this](const auto& due) { stale_.insert(due.second); });
}

void store_thread::answer_watchers() {
    std::vector<std::string> ids;
    std::ranges::copy_if(std::exchange(stale_, {}), std::back_inserter(ids),
                         [this](const std::string& id) { return watchers_.contains(id); });
    std::vector<std::optional<job_status>> found;
    const bool worked = !ids.empty() && transact([&](job_store& store) { found = store.find(ids); });
    for (std::size_t index = 0; index < ids.size(); ++index) {
        for (auto [at, end] = watchers_.equal_range(ids[index]); at != end;) {
            const auto& [is_ready, deadline, result] = at->second;
            if (!worked) {
                result->fail();
            } else if (const std::optional<job_status>& job = found[index];
                       !job || result->is_overdue || ends_watches_ || now() >= deadline->first ||
                       is_ready(*job)) {
                result->give(job);
            } else {
                ++at;
                continue;
            }
            deadlines_.erase(deadline);
            at = watchers_.erase(at);
        }
    }
}

}  // namespace sluice::detail::jobs
