#pragma once

#include <atomic>
#include <future>
#include <stop_token>

#include <sluice/async/detail/inbox.hpp>
#include <sluice/async/detail/wakeup.hpp>
#include <sluice/server/upstream/upstream.hpp>

#include "monitoring/tracing/span.hpp"
#include "monitoring/tracing/tracing_settings.hpp"
#include "plumbing/log_throttle.hpp"
#include "upstream/upstream_state.hpp"

namespace sluice::detail {

/// Sends spans to a collector, in batches, from a thread of its own. Its queue is bounded, and nobody waits
/// for it. Safe from any thread, without a lock.
class span_exporter {
public:
    span_exporter(const service& served, const tracing_settings& settings);
    /// Sends what is queued, for two seconds at most.
    ~span_exporter();

    /// Makes room for that many spans, or counts them as dropped. If it is true, `add` or `drop` must follow.
    [[nodiscard]] bool reserve(std::size_t spans) noexcept;
    void add(request_spans spans);
    void drop(std::size_t reserved) noexcept;

private:
    struct node {
        request_spans value;
        node* next = nullptr;
    };

    task<> run();
    task<> wait_for_batch();
    task<> send_queued();
    task<> send(std::span<const request_spans> batch, std::size_t spans);
    /// At most once a minute.
    void warn(const std::string& message);

    async::logger log_;
    span_attributes resource_;
    std::size_t max_queue_;
    counter* exported_;
    counter* dropped_;
    async::detail::inbox<node> unsent_;
    std::atomic<std::size_t> queued_{0};
    async::detail::wakeup has_batch_;
    std::atomic<bool> is_closing_{false};
    std::stop_source abort_;
    std::promise<void> ended_;
    log_throttle warnings_{std::chrono::minutes{1}};
    std::shared_ptr<upstream_state> state_;
    overdue_calls overdue_;
    call_thread thread_;
};

}  // namespace sluice::detail
