#pragma once

#include <cstddef>

#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>

#include "http/memory_budget.hpp"

namespace sluice::detail {

/// Has malloc keep freed memory while the server is busy, and give it back to the system afterwards. It
/// belongs to the loop's thread, which it may block.
class memory_trimmer {
public:
    memory_trimmer(async::io_context& loop, const memory_budget& budget);

private:
    void check();

    const memory_budget* budget_;
    std::uint64_t kept_bytes_;
    async::duration usual_interval_;
    async::timer timer_;
    std::size_t min_resident_;
    async::duration cpu_time_{};
    async::time_point next_due_;
};

}  // namespace sluice::detail
