#pragma once

#include <optional>
#include <string>

#include <sluice/executor/detail/slot_pool.hpp>

#include "plumbing/bulk_queue.hpp"

namespace sluice::detail {

/// An executor's admission, for costly work that must run on an I/O thread itself. The thread is its one
/// worker. So the thread goes on reading, and an overload shows in a queue that can be kept short, not in the
/// sockets' buffers. It belongs to the loop's thread.
class loop_admission {
    struct leave {
        void operator()(loop_admission* entered) const noexcept;
    };

public:
    /// No other work of this queue begins until it is destroyed.
    struct place {
        std::unique_ptr<loop_admission, leave> entered;
        slot_pool::slot held;
    };

    using outcome = std::variant<place, job_refusal>;

    /// `on_idle` is called each time that nothing waits or has a place any more.
    loop_admission(std::string name, async::logger log, bulk_queue& bulk, bulk_queue::lane lane,
                   async::unique_function<void()> on_idle) noexcept
        : name_{std::move(name)},
          log_{std::move(log)},
          bulk_{&bulk},
          lane_{lane},
          on_idle_{std::move(on_idle)} {}

    [[nodiscard]] bool is_idle() const noexcept { return entered_ == 0; }
    /// Whether work may begin at once, without a place.
    [[nodiscard]] bool is_open() noexcept { return is_idle() && bulk_->has_time(); }

    /// Ends when the work may begin. Throws `cancelled`, which is taken for a hang-up.
    task<outcome> enter(job_options options);

private:
    std::string name_;
    async::logger log_;
    bulk_queue* bulk_;
    bulk_queue::lane lane_;
    async::unique_function<void()> on_idle_;
    std::optional<slot_pool> slots_;
    std::size_t entered_ = 0;
};

/// For a queue whose jobs are bounded already, by the connections or by `limits.route_in_flight`.
inline constexpr std::size_t max_queue_if_bounded_elsewhere = 65'536;

}  // namespace sluice::detail
