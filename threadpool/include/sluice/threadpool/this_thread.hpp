#pragma once

#include <cstddef>
#include <string_view>
#include <system_error>

/// These affect only the calling thread, and threads that it starts afterwards. On systems other than Linux
/// they do nothing, and the error is `std::errc::not_supported`.
namespace sluice::threadpool::this_thread {

inline constexpr std::size_t max_name_size = 15;

/// From -20 (favoured) to 19 (yields to all). Lowering the value, even back again, takes privilege.
[[nodiscard]] std::error_code set_nice(int nice);

/// Sets `SCHED_BATCH`: when the thread wakes, it waits for its turn instead of preempting the running thread.
[[nodiscard]] std::error_code wake_without_preempting();

/// Lets the thread run on that CPU only. After an error the thread keeps the CPUs that it had.
[[nodiscard]] std::error_code pin_to(int cpu);

/// Asks that the thread not be slowed to save power, by raising its minimum utilisation clamp to the top.
/// A kernel that was built without such clamps refuses.
[[nodiscard]] std::error_code request_full_speed();

/// The name that debuggers and `top` show, cut to `max_name_size` bytes.
void set_name(std::string_view name);

}  // namespace sluice::threadpool::this_thread
