#include "transport/poller.hpp"

#include <array>
#include <system_error>
#include <unordered_map>

#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#ifdef __linux__
#include <sys/epoll.h>

#include <sluice/async/detail/lifetime.hpp>
#endif

namespace sluice::detail {
namespace {

using asio_descriptor = boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;

/// Each socket in Asio's own reactor. It works wherever Asio does.
class asio_poller final : public poller {
public:
    explicit asio_poller(async::io_context& context) noexcept : context_{&context} {}

    void add(int socket, poll_target& target, readiness wanted) override {
        watches_[socket] = std::make_shared<watch>(*context_, socket, target);
        change(socket, target, wanted);
    }
    void change(int socket, poll_target&, readiness wanted) override { watches_.at(socket)->want(wanted); }
    void remove(int socket) noexcept override { watches_.extract(socket).mapped()->end(); }

private:
    class watch : public std::enable_shared_from_this<watch> {
    public:
        watch(async::io_context& context, int socket, poll_target& target)
            : context_{&context}, socket_{context.asio().get_executor(), socket}, target_{&target} {}

        void want(readiness wanted) {
            wanted_ = wanted;
            for (const auto event :
                 {asio_descriptor::wait_read, asio_descriptor::wait_write, asio_descriptor::wait_error}) {
                if (wants(event) && !std::exchange(waiting_[event], true)) {
                    socket_.async_wait(event, [self = shared_from_this(), event](boost::system::error_code) {
                        if (self->target_) {
                            self->context_->post([self, event] { self->deliver(event); });
                        }
                    });
                }
            }
        }
        void end() noexcept {
            target_ = nullptr;
            socket_.release();
        }

    private:
        [[nodiscard]] bool wants(asio_descriptor::wait_type event) const noexcept {
            if (event == asio_descriptor::wait_error) {
                return target_ && wanted_ == readiness{};  // Otherwise a read or a write meets the error.
            }
            return target_ && (event == asio_descriptor::wait_read ? wanted_.input : wanted_.output);
        }

        void deliver(asio_descriptor::wait_type event) {
            waiting_[event] = false;
            if (wants(event) && event == asio_descriptor::wait_error) {
                target_->on_broken();
            } else if (wants(event)) {
                target_->on_ready(
                    {event == asio_descriptor::wait_read, event == asio_descriptor::wait_write});
            }
            want(wanted_);
        }

        async::io_context* context_;
        asio_descriptor socket_;
        poll_target* target_;
        readiness wanted_;
        std::array<bool, 3> waiting_{};
    };

    async::io_context* context_;
    std::unordered_map<int, std::shared_ptr<watch>> watches_;
};

#ifdef __linux__
/// Memory for one Asio operation at a time. Asio reuses its own only for those that begin in its handlers.
template <class T>
struct operation_memory {
    using value_type = T;
    struct alignas(std::max_align_t) room : std::array<std::byte, 256> {};

    operation_memory() = default;
    template <class Other>
    operation_memory(const operation_memory<Other>& other) noexcept : shared{other.shared} {}

    T* allocate(std::size_t) const noexcept {
        static_assert(sizeof(T) <= sizeof(room));
        return static_cast<T*>(shared.get());
    }
    void deallocate(T*, std::size_t) const noexcept {}
    bool operator==(const operation_memory&) const = default;

    std::shared_ptr<void> shared =
        std::make_shared<room>();  // A cancelled operation may outlive its starter.
};

/// A level-triggered epoll set of our own, whose descriptor is all that Asio waits on. A request then
/// costs no Asio operation and no read that finds nothing, and a socket no memory but the kernel's.
class epoll_poller final : public poller {
public:
    explicit epoll_poller(async::io_context& context)
        : context_{&context}, set_{context.asio().get_executor(), checked(::epoll_create1(EPOLL_CLOEXEC))} {
        wait();
    }

    void add(int socket, poll_target& target, readiness wanted) override {
        control(EPOLL_CTL_ADD, socket, target, wanted);
    }
    void change(int socket, poll_target& target, readiness wanted) override {
        control(EPOLL_CTL_MOD, socket, target, wanted);
    }
    /// Closing alone would leave it in the set if a forked child has a copy.
    void remove(int socket) noexcept override {
        ::epoll_ctl(set_.native_handle(), EPOLL_CTL_DEL, socket, nullptr);
    }

    void retire() override {
        retired_ = true;
        set_.cancel();
    }

private:
    static int checked(int result) {
        if (result < 0) {
            throw std::system_error{errno, std::generic_category(), "epoll"};
        }
        return result;
    }

    void control(int operation, int socket, poll_target& target, readiness wanted) {
        epoll_event event{.events = (wanted.input ? EPOLLIN : 0U) | (wanted.output ? EPOLLOUT : 0U),
                          .data = {.ptr = &target}};
        checked(::epoll_ctl(set_.native_handle(), operation, socket, &event));
    }

    void wait() {
        if (!retired_) {
            set_.async_wait(asio_descriptor::wait_read,
                            boost::asio::bind_allocator(wait_memory_, alive_.guard([this] {
                                context_->get_scheduler().enqueue(delivery_);
                            })));
        }
    }

    void deliver() {
        const int count =
            ::epoll_wait(set_.native_handle(), events_.data(), static_cast<int>(events_.size()), 0);
        for (int index = 0; index < count; ++index) {
            const epoll_event& event = events_[static_cast<std::size_t>(index)];
            auto* const target = static_cast<poll_target*>(event.data.ptr);
            const readiness ready{(event.events & EPOLLIN) != 0, (event.events & EPOLLOUT) != 0};
            if (ready == readiness{}) {
                target->on_broken();
            } else {
                target->on_ready(ready);
            }
        }
        // While sockets are busy, asking again is cheaper than having Asio wait for them.
        count > 0 ? context_->get_scheduler().enqueue(delivery_) : wait();
    }

    async::io_context* context_;
    asio_descriptor set_;
    operation_memory<std::byte> wait_memory_;
    std::array<epoll_event, 64> events_{};
    async::detail::member_job<epoll_poller, &epoll_poller::deliver> delivery_{*this};
    bool retired_ = false;
    async::detail::lifetime alive_;
};
#endif

}  // namespace

std::vector<std::string> transport_names() {
#ifdef __linux__
    return {"epoll", "asio"};
#else
    return {"asio"};
#endif
}

std::unique_ptr<poller> make_poller([[maybe_unused]] std::string_view transport, async::io_context& context) {
#ifdef __linux__
    if (transport == "epoll") {
        return std::make_unique<epoll_poller>(context);
    }
#endif
    return std::make_unique<asio_poller>(context);
}

}  // namespace sluice::detail
