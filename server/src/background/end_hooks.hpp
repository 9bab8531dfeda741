#pragma once

#include <list>
#include <vector>

#include "background/job_settings.hpp"
#include "background/store_thread.hpp"
#include "http/routing/route.hpp"
#include "plumbing/side_threads.hpp"

namespace sluice::detail::jobs {

/// Calls `background_options::on_end`. The store keeps each end until its hook has returned, and lends it to
/// one process at a time.
class end_hooks {
public:
    /// Everything given must outlive it.
    end_hooks(store_thread& store, const job_settings& settings, const std::vector<const route*>& routes,
              async::logger log);

    /// For the store's thread. Gives whether any hook is running.
    bool take_turn(bool may_have_new_ends);
    /// Waits for the hooks that are running, and starts no more.
    void close() noexcept { threads_.close(); }

private:
    static constexpr std::size_t max_at_once = 4;

    void call(std::list<unreported_end>::iterator end) noexcept;
    void settle(std::list<unreported_end>::iterator end, const std::string& failure);

    store_thread* store_;
    const job_settings* settings_;
    const std::vector<const route*>* routes_;
    async::logger log_;
    std::list<unreported_end> running_;
    bool may_have_more_ = false;
    async::time_point next_renewal_;
    side_threads threads_{"sluice-hook", max_at_once};
};

}  // namespace sluice::detail::jobs
