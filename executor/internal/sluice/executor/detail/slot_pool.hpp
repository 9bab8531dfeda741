#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <sluice/async/logger.hpp>
#include <sluice/async/task.hpp>
#include <sluice/executor/detail/job.hpp>

namespace sluice::detail {

/// An executor's admission, for work that needs no thread: a bounded number of slots and a bounded queue,
/// with the same priorities, fair shares and early refusals. Safe from any thread.
class slot_pool {
    class slot_job;
    class slot_backend;
    struct release {
        void operator()(slot_job* held) const noexcept;
        void operator()(slot_backend* passed) const noexcept;
    };

public:
    /// Holds a slot until it is destroyed, on the loop that acquired it.
    class slot {
    public:
        explicit slot(slot_job* held) noexcept : held_{held} {}
        explicit slot(slot_backend* passed) noexcept : unqueued_{passed} {}

        /// Says that its work was given up, so that its time is not taken for the usual cost.
        void abandon(withdrawal why) const noexcept;

    private:
        // One of the two is set.
        std::unique_ptr<slot_job, release> held_;
        std::unique_ptr<slot_backend, release> unqueued_;
    };

    slot_pool(const std::string& name, const async::logger& log);
    ~slot_pool();

    void configure(std::size_t slots, std::size_t max_queue);
    /// It never waits for long, so an I/O thread may call it.
    void resize(std::size_t slots) noexcept;

    /// A slot for which no queue is asked, and from which nothing is learnt. There is one while fewer than
    /// half are taken, as nobody would wait or be refused then.
    [[nodiscard]] std::optional<slot> take_if_plenty() noexcept;
    /// The same, whatever is taken. For a caller that has made another give its slot up.
    [[nodiscard]] slot take_anyway() noexcept;

    /// Throws `cancelled`. The deadline limits only the wait. `why_stopped` is asked if that is cancelled.
    task<std::variant<slot, job_refusal>> try_acquire(job_options options,
                                                      async::unique_function<withdrawal()> why_stopped);
    /// For work that sluice itself does for the awaiting task's request, which has the fair share of that
    /// request's client, and waits a minute at most. Work that `continues` a request is never refused. A
    /// refusal has the text `busy`. Gives nothing if the work must go ahead without a slot, as it must
    /// outside a request's I/O thread.
    task<std::optional<slot>> acquire_for_request(bool continues, std::string_view busy);

    [[nodiscard]] std::size_t waiting() const noexcept;
    [[nodiscard]] std::size_t in_use() const noexcept;

private:
    struct parts;

    std::unique_ptr<parts> parts_;
};

}  // namespace sluice::detail
