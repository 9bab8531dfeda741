#pragma once

#include <system_error>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#ifdef __linux__
#include <boost/asio/posix/stream_descriptor.hpp>
#include <sys/eventfd.h>
#endif

#include <sluice/async/detail/lifetime.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::async::detail {

#ifdef __linux__

/// Wakes a thread that sleeps in Asio, and has it call `on_ring`. `asio::post` is avoided because it wakes
/// the sleeper while holding a lock that the sleeper needs, and a low-priority worker may be preempted before
/// it releases that lock. While the waker listens, the Asio context does not run out of work.
class waker {
public:
    waker(boost::asio::io_context& io, unique_function<void()> on_ring)
        : descriptor_{io}, event_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)}, on_ring_{std::move(on_ring)} {
        if (event_ < 0) {
            throw std::system_error{errno, std::generic_category(), "eventfd"};
        }
        try {
            descriptor_.assign(event_);
        } catch (...) {
            ::close(event_);
            throw;
        }
        listen();
    }

    void ring() noexcept { ::eventfd_write(event_, 1); }
    [[nodiscard]] int native_handle() const noexcept { return event_; }

    void stop_listening() {
        listening_.end();
        descriptor_.cancel();
    }

private:
    void listen() {
        descriptor_.async_wait(boost::asio::posix::descriptor_base::wait_read, listening_.guard([this] {
            eventfd_t rings = 0;
            ::eventfd_read(event_, &rings);
            listen();
            on_ring_();
        }));
    }

    boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type> descriptor_;
    int event_;
    unique_function<void()> on_ring_;
    lifetime listening_;
};

#else

class waker {
public:
    waker(boost::asio::io_context& io, unique_function<void()> on_ring)
        : work_{io.get_executor()}, on_ring_{std::move(on_ring)} {}

    void ring() noexcept {
        boost::asio::post(work_.get_executor(),
                          [answer = alive_.guard([this] { on_ring_(); })] { answer(false); });
    }

    [[nodiscard]] static int native_handle() noexcept { return -1; }
    void stop_listening() { work_.reset(); }

private:
    boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_;
    unique_function<void()> on_ring_;
    lifetime alive_;
};

#endif

}  // namespace sluice::async::detail
