#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <tuple>
#include <utility>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>

#include <sluice/async/detail/operation.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::async::detail {

/// A wait for one Asio operation, which `start(handler)` begins and which completes with `Values`.
template <class... Values>
class asio_operation final : public operation {
    class handler;

public:
    using starter = unique_function<void(handler&&)>;

    explicit asio_operation(starter start) : start_{std::move(start)} {}

    std::tuple<Values...> await_resume() {
        if (start_error_) {
            std::rethrow_exception(start_error_);
        }
        if (!values_) {
            throw cancelled{};
        }
        return std::move(*values_);
    }

    /// Whether the operation was told to stop before it completed.
    [[nodiscard]] bool interrupted() const noexcept { return interrupted_; }

private:
    /// Completes the wait when it is called, or when it is destroyed without being called.
    class handler {
    public:
        using executor_type = boost::asio::io_context::executor_type;
        using cancellation_slot_type = boost::asio::cancellation_slot;

        handler(asio_operation& owner, executor_type origin) noexcept
            : owner_{&owner}, origin_{std::move(origin)}, slot_{owner.signal_.slot()} {}
        handler(handler&& other) noexcept
            : owner_{std::exchange(other.owner_, nullptr)},
              origin_{std::move(other.origin_)},
              slot_{other.slot_} {}
        ~handler() { release(); }

        [[nodiscard]] executor_type get_executor() const noexcept { return origin_; }
        [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept { return slot_; }

        void operator()(Values... values) {
            owner_->values_.emplace(std::move(values)...);
            release();
        }

    private:
        void release() noexcept {
            if (asio_operation* const owner = std::exchange(owner_, nullptr)) {
                owner->ended_ = true;
                owner->complete();
            }
        }

        asio_operation* owner_;
        executor_type origin_;
        cancellation_slot_type slot_;
    };

    void begin(io_context& context) override {
        try {
            start_(handler{*this, context.asio().get_executor()});
        } catch (...) {
            start_error_ = std::current_exception();  // The handler still completes the wait.
        }
    }

    void cancel() noexcept override {
        if (!ended_) {
            interrupted_ = true;
            signal_.emit(boost::asio::cancellation_type::terminal);
        }
    }

    starter start_;
    boost::asio::cancellation_signal signal_;
    std::optional<std::tuple<Values...>> values_;
    std::exception_ptr start_error_;
    std::atomic<bool> ended_{false};
    bool interrupted_ = false;
};

}  // namespace sluice::async::detail
