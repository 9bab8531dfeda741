#pragma once

#include <deque>
#include <functional>
#include <optional>

#include <sluice/async/timer.hpp>

#include "dispatch/caching/cached_route.hpp"
#include "dispatch/service.hpp"

namespace sluice::detail {

/// An app's cached routes, and the store that they share.
class app_cache {
public:
    using forwarder = std::function<void(const std::string& route, const removal_box::target&)>;

    /// Once the routes are complete. `forward` is empty unless this is a worker process.
    void open(service& served, const forwarder& forward);
    /// For a removal that a worker process has forwarded.
    void remove(const std::string& route, const removal_box::target& arguments) const;

    /// These two are for that loop's thread.
    void start_sweeping(async::io_context& loop);
    void stop_sweeping() noexcept { timer_.reset(); }

private:
    void sweep(async::time_point now);

    std::optional<answer_store> store_;
    std::deque<cached_route> routes_;
    std::optional<async::timer> timer_;
};

}  // namespace sluice::detail
