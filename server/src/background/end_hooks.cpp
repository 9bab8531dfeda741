#include "background/end_hooks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/background.hpp>

#include "background/job_document.hpp"

namespace sluice::detail::jobs {

end_hooks::end_hooks(store_thread& store, const job_settings& settings,
                     const std::vector<const route*>& routes, async::logger log)
    : store_{&store}, settings_{&settings}, routes_{&routes}, log_{std::move(log)} {}

bool end_hooks::take_turn(bool may_have_new_ends) {
    if (!running_.empty() && store_->now() >= next_renewal_) {
        next_renewal_ = store_->now() + settings_->lease / 3;
        store_->transact([this](job_store& store) {
            for (const unreported_end& each : running_) {
                store.postpone_report(each.job, settings_->lease);
            }
        });
    }
    may_have_more_ = may_have_more_ || may_have_new_ends;
    const std::size_t room = max_at_once - running_.size();
    std::vector<unreported_end> taken;
    if (may_have_more_ && room > 0 && !threads_.is_closed() &&
        store_->transact([&](job_store& store) { taken = store.take_unreported(room); })) {
        may_have_more_ = taken.size() == room;
        for (unreported_end& each : taken) {
            threads_.post([this, end = running_.insert(running_.end(), std::move(each))] { call(end); });
        }
    }
    return !running_.empty();
}

void end_hooks::call(std::list<unreported_end>::iterator end) noexcept {
    std::string failure;
    try {
        const auto found = std::ranges::find(*routes_, end->job.route, &route::name);
        if (found == routes_->end() || !(*found)->handler.background->options.on_end) {
            throw std::runtime_error{"this program has none for that route"};
        }
        (*found)->handler.background->options.on_end(info_of(end->job));
    } catch (...) {
        failure = "it has failed: " + async::detail::describe(std::current_exception());
    }
    store_->post([this, end, failure] { settle(end, failure); });
}

/// Exponential backoff: the next try waits for as long as the job has been over.
void end_hooks::settle(std::list<unreported_end>::iterator end, const std::string& failure) {
    using namespace std::chrono_literals;
    const bool is_tried_again = !failure.empty() && end->age < settings_->keep;
    if (!failure.empty()) {
        log_.error(fmt::format("on_end of {} {} for job {}, as {}", end->job.route,
                               is_tried_again ? "will be called again" : "is given up", end->job.id,
                               failure));
    }
    const auto pause = std::clamp<std::chrono::milliseconds>(end->age, 1s, 1h);
    store_->transact([&](job_store& store) {
        store.postpone_report(end->job, is_tried_again ? std::optional{pause} : std::nullopt);
    });
    running_.erase(end);
}

}  // namespace sluice::detail::jobs
