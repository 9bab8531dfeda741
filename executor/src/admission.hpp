#pragma once

#include <map>
#include <mutex>
#include <vector>

#include <boost/intrusive/list.hpp>

#include <sluice/executor/backend.hpp>

#include "claim.hpp"
#include "remote_backend.hpp"

namespace sluice::detail {

/// An executor's bounds, with their defaults.
struct admission_limits {
    std::size_t max_queue = 1024;
    std::size_t max_queue_bytes = std::size_t{256} << 20U;
    async::duration deadline{};  // Zero is none.
};

struct installed_backend {
    std::string name;
    std::unique_ptr<backend> engine;
    remote_backend* remote = dynamic_cast<remote_backend*>(engine.get());
    executor* fallback = nullptr;
    std::size_t jobs = 0;  // That have not come home.
    /// Each ticket of a revoked job holds a copy until the engine lets go of it, which may be after this
    /// has gone.
    std::shared_ptr<std::atomic<std::size_t>> revoked_tickets = std::make_shared<std::atomic<std::size_t>>(0);
};

/// Decides which jobs an executor takes, and which backend gets them. Safe from any thread; workers never
/// take its lock.
class admission {
public:
    /// Accepts the job and fills in its claim, or says why not. It may shed others to make room.
    [[nodiscard]] std::optional<job_end> admit(claim& asking, const job_terms& terms);

    /// Called for each accepted job once it is home. True if that has left a replaced backend idle.
    /// `representative` is whether its run time says something about the next job's.
    [[nodiscard]] bool settle(claim& ended, bool representative);

    void set_limits(const admission_limits& limits);
    /// Sends later jobs to `next`, or refuses them if it is null.
    void replace_backend(std::unique_ptr<installed_backend> next);
    /// The replaced backends whose jobs have all come home.
    [[nodiscard]] std::vector<std::unique_ptr<installed_backend>> take_idle_backends();

    [[nodiscard]] const backlog& work() const noexcept { return backlog_; }

private:
    [[nodiscard]] std::optional<job_end> lack_of_room(const claim& asking, priority from,
                                                      std::size_t workers) const;
    [[nodiscard]] bool in_time(claim& asking, std::size_t workers) const;
    bool shed_one_below(priority level);

    backlog backlog_;
    std::mutex mutex_;
    admission_limits limits_;
    std::unique_ptr<installed_backend> current_;
    std::vector<std::unique_ptr<installed_backend>> replaced_;
    std::map<job_kind, cost_estimate> estimates_;
    /// By level, oldest first. Some have begun or ended since.
    std::array<boost::intrusive::list<claim, boost::intrusive::constant_time_size<false>>, priority_count>
        accepted_;
};

}  // namespace sluice::detail
