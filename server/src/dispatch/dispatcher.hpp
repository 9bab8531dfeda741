#pragma once

#include <memory>

#include <sluice/async/io_context.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/executor/detail/convoy.hpp>

#include "basics/object_pool.hpp"
#include "dispatch/request_meter.hpp"
#include "dispatch/service.hpp"
#include "http/date.hpp"

namespace sluice::detail {

class exchange;

struct exchange_release {
    void operator()(exchange* held) const noexcept;
};
/// A protocol's hold on an exchange. Letting go cancels whatever is still being done for it.
using exchange_handle = std::unique_ptr<exchange, exchange_release>;

/// One I/O thread's way into the service, for every protocol.
class dispatcher {
public:
    /// `on_idle` is called each time that the last exchange has ended.
    dispatcher(async::io_context& context, const service& served, async::unique_function<void()> on_idle);
    ~dispatcher();

    [[nodiscard]] exchange_handle open();
    [[nodiscard]] bool idle() const noexcept { return open_ == 0; }

    /// From now on, exchanges are let go because the server is ending, not because their clients have left.
    void begin_shutdown() noexcept { why_let_go_ = stop_reason::shutdown; }

    [[nodiscard]] async::io_context& context() const noexcept { return *context_; }
    [[nodiscard]] const service& served() const noexcept { return *service_; }
    [[nodiscard]] const http_date& date() noexcept {
        date_.refresh();
        return date_;
    }

private:
    friend exchange;
    friend struct exchange_let_go;
    friend class heavy_call;

    void recycle(exchange& ended) noexcept;

    async::io_context* context_;
    const service* service_;
    async::unique_function<void()> on_idle_;
    request_meter meter_{*service_};
    convoy convoy_{*context_};
    stop_reason why_let_go_ = stop_reason::client_gone;
    object_pool<exchange> exchanges_;
    std::size_t open_ = 0;
    http_date date_;
};

}  // namespace sluice::detail
