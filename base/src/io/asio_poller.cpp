#include <array>
#include <unordered_map>

#include <sluice/io/detail/poller.hpp>

#include "io/asio_descriptor.hpp"

namespace sluice::detail {
namespace {

/// Registers each socket with Asio's own reactor. It works wherever Asio does.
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

}  // namespace

std::unique_ptr<poller> make_asio_poller(async::io_context& context) {
    return std::make_unique<asio_poller>(context);
}

}  // namespace sluice::detail
