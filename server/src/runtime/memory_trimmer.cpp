#include "runtime/memory_trimmer.hpp"

#include <algorithm>
#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/detail/heaps.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

#include "plumbing/system_memory.hpp"

namespace sluice::detail {

namespace {

constexpr async::duration urgent_trim_interval = std::chrono::milliseconds{50};
constexpr std::chrono::seconds longest_time_untrimmed{30};
constexpr std::uint64_t min_kept_bytes = 262'144;
/// glibc allows no more.
constexpr std::uint64_t max_kept_bytes = std::uint64_t{64} << 20U;

/// Each thread's heap keeps that much of what is freed, so that the next large body needs no new pages.
void keep_freed_memory([[maybe_unused]] std::uint64_t bytes) noexcept {
#ifdef __GLIBC__
    // NOLINTBEGIN(concurrency-mt-unsafe): it locks
    ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(bytes / 2));
    ::mallopt(M_TRIM_THRESHOLD, static_cast<int>(bytes));
    // NOLINTEND(concurrency-mt-unsafe)
#endif
}

}  // namespace

memory_trimmer::memory_trimmer(async::io_context& loop, const memory_budget& budget)
    : budget_{&budget},
      kept_bytes_{std::clamp<std::uint64_t>(
          budget.size() / std::max<std::size_t>(64, 8 * threadpool::available_parallelism()), min_kept_bytes,
          max_kept_bytes)},
      usual_interval_{std::chrono::milliseconds{kept_bytes_ < max_kept_bytes / 2 ? 500 : 2000}},
      timer_{loop, [this] { check(); }},
      min_resident_{private_resident_bytes()} {
    keep_freed_memory(kept_bytes_);
    timer_.expire_after(usual_interval_);
}

void memory_trimmer::check() {
    constexpr std::size_t worth_trimming = std::size_t{16} << 20U;
    const bool is_urgent = budget_->is_tight() && budget_->used() > budget_->size() / 2;
    // Trimming locks the heap, so it may take only this small a part of the time.
    const int pause_for_each_unit_of_work = is_urgent ? 20 : 300;
    const auto began = std::chrono::steady_clock::now();
    const std::size_t resident = private_resident_bytes();
    min_resident_ = std::min(min_resident_, resident);
    // A busy server would take the same pages again at once.
    const async::duration cpu_time = threadpool::detail::cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    const bool is_quiet = cpu_time - std::exchange(cpu_time_, cpu_time) < usual_interval_ / 10;
    const bool is_plentiful = resident < min_resident_ + budget_->size() / 8;
    if (resident > min_resident_ + worth_trimming && (is_quiet || !is_plentiful || began >= next_due_)) {
        keep_freed_memory(min_kept_bytes);
        threadpool::detail::trim_ends_of_heaps();
        keep_freed_memory(kept_bytes_);
#ifdef __GLIBC__
        ::malloc_trim(0);
#endif
        next_due_ = began + longest_time_untrimmed;
    }
    timer_.expire_after(
        std::max<async::duration>(is_urgent ? urgent_trim_interval : usual_interval_,
                                  (std::chrono::steady_clock::now() - began) * pause_for_each_unit_of_work));
}

}  // namespace sluice::detail
