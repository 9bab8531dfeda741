#pragma once

#include <memory>

#include <sluice/async/io_context.hpp>
#include <sluice/async/unique_function.hpp>

#include "http/date.hpp"
#include "http/limits.hpp"
#include "http/object_pool.hpp"
#include "routing/router.hpp"

namespace sluice::detail {

class exchange;

/// What an app serves. It does not change once the app has started, and every thread reads it.
struct service {
    router routes;
    limits bounds;
    async::logger log;
};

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

    [[nodiscard]] async::io_context& context() const noexcept { return *context_; }
    [[nodiscard]] const service& served() const noexcept { return *service_; }
    [[nodiscard]] const http_date& date() noexcept {
        date_.refresh();
        return date_;
    }

private:
    friend exchange;

    void recycle(exchange& ended) noexcept;

    async::io_context* context_;
    const service* service_;
    async::unique_function<void()> on_idle_;
    object_pool<exchange> exchanges_;
    std::size_t open_ = 0;
    http_date date_;
};

}  // namespace sluice::detail
