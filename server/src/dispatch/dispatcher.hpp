#pragma once

#include <map>
#include <memory>
#include <stop_token>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <sluice/async/io_context.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/executor/detail/completion_batch.hpp>

#include "dispatch/in_flight_quota.hpp"
#include "dispatch/light_admission.hpp"
#include "dispatch/refusal_pacer.hpp"
#include "dispatch/request_meter.hpp"
#include "dispatch/service.hpp"
#include "dispatch/unanswered_requests.hpp"
#include "http/date.hpp"
#include "http/memory_account.hpp"
#include "plumbing/bulk_queue.hpp"
#include "plumbing/object_pool.hpp"
#include "plumbing/running_clock.hpp"

namespace sluice::detail {

class exchange;
class transport;

/// Keeps an exchange alive. For its I/O thread.
using exchange_ref = boost::intrusive_ptr<exchange>;

struct exchange_detacher {
    void operator()(exchange* held) const noexcept;
};
/// The protocol's reference to an exchange. Dropping it stops any work that is still going on.
using exchange_handle = std::unique_ptr<exchange, exchange_detacher>;

/// What the exchanges of one I/O thread share. Every protocol gets its exchanges from here.
class dispatcher {
public:
    /// `on_idle` is called each time that the last exchange has ended.
    dispatcher(async::io_context& context, const service& served, async::unique_function<void()> on_idle);
    ~dispatcher();

    [[nodiscard]] exchange_handle open();
    [[nodiscard]] bool idle() const noexcept { return open_ == 0; }

    /// For an exchange that has ended.
    void recycle(exchange& ended) noexcept;

    /// Stops the work that no request waits for.
    void begin_drain() noexcept { draining_.request_stop(); }
    [[nodiscard]] std::stop_token draining() const noexcept { return draining_.get_token(); }
    /// From now on, a protocol that detaches does so because the server is stopping, not because its client
    /// left.
    void begin_abort() noexcept {
        is_aborting_ = true;
        begin_drain();
    }
    [[nodiscard]] bool is_aborting() const noexcept { return is_aborting_; }

    [[nodiscard]] async::io_context& context() const noexcept { return *context_; }
    [[nodiscard]] const service& served() const noexcept { return *service_; }
    [[nodiscard]] const http_date& date() noexcept {
        date_.refresh();
        return date_;
    }
    [[nodiscard]] in_flight_quota& in_flight() noexcept { return in_flight_; }
    /// Memory for a response's fields, which one response after another borrows.
    [[nodiscard]] std::string& spare_field_lines() noexcept { return spare_field_lines_; }
    [[nodiscard]] refusal_pacer& pacer() noexcept { return pacer_; }
    [[nodiscard]] memory_ledger& ledger() noexcept { return ledger_; }
    [[nodiscard]] bulk_queue& bulk() noexcept { return bulk_; }
    [[nodiscard]] light_admission& admission() noexcept { return admission_; }
    [[nodiscard]] running_clock& client_clock() noexcept { return client_clock_; }
    [[nodiscard]] request_meter& meter() noexcept { return meter_; }
    [[nodiscard]] unanswered_requests& unanswered() noexcept { return unanswered_; }
    [[nodiscard]] loop_status& shown() noexcept { return status_; }
    [[nodiscard]] completion_batch& completions() noexcept { return completions_; }

    /// The thread's transport, which calls to upstreams share. Null if it has none.
    transport* carrier = nullptr;

    /// What a higher layer keeps on this thread under that key, such as pooled connections. It is made from
    /// the arguments at first.
    template <class T, class... Arguments>
    [[nodiscard]] T& kept_for(const void* key, Arguments&... arguments) {
        std::shared_ptr<void>& kept = kept_[key];
        if (!kept) {
            kept = std::make_shared<T>(arguments...);
        }
        return *static_cast<T*>(kept.get());
    }
    /// Only while it is idle.
    void drop_kept() noexcept { kept_.clear(); }

private:
    async::io_context* context_;
    const service* service_;
    async::unique_function<void()> on_idle_;
    memory_ledger ledger_{*context_, service_->memory};
    request_meter meter_{*service_};
    in_flight_quota in_flight_{service_->routes.all().size()};
    std::string spare_field_lines_;
    refusal_pacer pacer_{service_->bounds.refusals_per_second};
    completion_batch completions_{*context_};
    bulk_queue bulk_{*context_};
    light_admission admission_{service_->routes.all().size(), service_->log, bulk_};
    running_clock client_clock_{*context_};
    unanswered_requests unanswered_;
    loop_status status_;
    std::stop_source draining_;
    bool is_aborting_ = false;
    object_pool<exchange> exchanges_;
    std::size_t open_ = 0;
    http_date date_;
    std::map<const void*, std::shared_ptr<void>> kept_;
};

}  // namespace sluice::detail
