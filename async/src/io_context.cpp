#include <cstdint>
#include <stdexcept>
#include <system_error>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#ifdef __linux__
#include <boost/asio/posix/stream_descriptor.hpp>
#include <sys/eventfd.h>
#endif

#include <sluice/async/io_context.hpp>

#include "reactor.hpp"
#include "timer_queue.hpp"

namespace sluice::async {
namespace {

namespace net = boost::asio;

#ifdef __linux__
/// Wakes a thread that sleeps in Asio. `asio::post` would do, but it wakes the sleeper while holding
/// a lock that the sleeper needs, and a low-priority worker may then not get the CPU back to release it.
class doorbell {
public:
    explicit doorbell(net::io_context& io) : descriptor_{io} {
        const int event = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (event < 0) {
            throw std::system_error{errno, std::generic_category(), "eventfd"};
        }
        descriptor_.assign(event);
        listen();
    }

    void ring() noexcept { ::eventfd_write(descriptor_.native_handle(), 1); }

private:
    void listen() {
        descriptor_.async_wait(net::posix::descriptor_base::wait_read,
                               [this](boost::system::error_code error) {
                                   if (!error) {
                                       eventfd_t rings = 0;
                                       ::eventfd_read(descriptor_.native_handle(), &rings);
                                       listen();
                                   }
                               });
    }

    net::posix::basic_stream_descriptor<net::io_context::executor_type> descriptor_;
};
#else
class doorbell {
public:
    explicit doorbell(net::io_context& io) : io_{&io} {}
    void ring() noexcept {
        net::post(*io_, [] {});
    }

private:
    net::io_context* io_;
};
#endif

class asio_reactor final : public detail::reactor, public detail::timer_queue {
public:
    asio_reactor(io_context& context, manual_clock* clock)
        : timer_queue{context, clock}, context_{&context} {}

    void poll() override {
        // Bounded, as handlers that post each other would keep `io_.poll()` from ever returning.
        constexpr int most_handlers = 64;
        for (int count = 0; count < most_handlers && io_.poll_one() != 0; ++count) {
        }
    }
    void wait() override { io_.run_one(); }
    void wake() noexcept override { doorbell_.ring(); }
    io_context* context() noexcept override { return context_; }

    net::io_context& io() noexcept { return io_; }
    void drop_handlers() noexcept { io_.shutdown(); }

private:
    struct closable_context : net::io_context {
        using net::io_context::io_context;
        using net::io_context::shutdown;
    };

    void set_alarm(time_point when) override {
        alarm_.expires_at(when);
        alarm_.async_wait([this](boost::system::error_code error) {
            if (!error) {
                ring();
            }
        });
    }

    io_context* context_;
    closable_context io_{1};
    net::executor_work_guard<net::io_context::executor_type> keep_waiting_{io_.get_executor()};
    doorbell doorbell_{io_};
    net::steady_timer alarm_{io_};
};

}  // namespace

io_context::io_context() : io_context{io_context_options{}} {}

io_context::io_context(io_context_options options)
    : clock_{options.clock},
      scheduler_{std::move(options.log), std::make_unique<asio_reactor>(*this, options.clock)} {
    timers().follow_clock();
}

io_context::~io_context() {
    timers().leave_clock();
    // What Asio's handlers own may post jobs as it dies, so they go while the scheduler can take those.
    static_cast<asio_reactor&>(*scheduler_.reactor_).drop_handlers();
}

io_context& io_context::current() {
    if (io_context* const context = try_current()) {
        return *context;
    }
    throw std::logic_error{"timers, signals and sockets can be awaited only inside an io_context's run()"};
}

io_context* io_context::try_current() noexcept {
    const scheduler* const running = detail::current_scheduler();
    return running != nullptr ? running->reactor_->context() : nullptr;
}

net::io_context& io_context::asio() noexcept {
    return static_cast<asio_reactor&>(*scheduler_.reactor_).io();
}

detail::timer_queue& io_context::timers() const noexcept {
    return static_cast<asio_reactor&>(*scheduler_.reactor_);
}

}  // namespace sluice::async
