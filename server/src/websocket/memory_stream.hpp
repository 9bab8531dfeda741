#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <boost/asio/buffer.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/io_context.hpp>

#include <sluice/async/unique_function.hpp>

namespace sluice::detail {

/// An Asio stream that reads from a view and writes to a string. It is its own executor, for one asynchronous
/// operation at a time, which makes progress only inside `feed`.
class memory_stream {
public:
    using error_code = boost::system::error_code;

    struct executor_type {
        [[nodiscard]] boost::asio::execution_context& query(
            boost::asio::execution::context_t) const noexcept {
            return *owner->context_;
        }
        static constexpr auto query(boost::asio::execution::blocking_t) noexcept {
            return boost::asio::execution::blocking_t::never;
        }
        template <class Function>
        void execute(Function function) const {
            owner->next_step_ = std::move(function);
        }
        bool operator==(const executor_type&) const noexcept = default;

        memory_stream* owner;
    };

    explicit memory_stream(boost::asio::io_context& context) noexcept : context_{&context} {}

    /// Runs the pending operation until it completes or has consumed all of `input`.
    void feed(std::string_view& input) {
        input_ = input;
        while (next_step_ && !(wants_input_ && input_.empty())) {
            wants_input_ = false;
            std::exchange(next_step_, {})();
        }
        input = std::exchange(input_, {});
    }
    [[nodiscard]] bool is_idle() const noexcept { return !next_step_; }

    [[nodiscard]] std::string take_output() noexcept { return std::exchange(output_, {}); }
    void append(std::string_view bytes) {
        if (!output_ended_) {
            output_ += bytes;
        }
    }
    /// What is written from now on is dropped.
    void end_output() noexcept { output_ended_ = true; }

    // The rest is what Asio asks of a stream.
    [[nodiscard]] executor_type get_executor() noexcept { return {this}; }

    template <class Buffers>
    std::size_t read_some(const Buffers& buffers) {
        const std::size_t size =
            boost::asio::buffer_copy(buffers, boost::asio::buffer(input_.data(), input_.size()));
        input_.remove_prefix(size);
        return size;
    }
    template <class Buffers>
    std::size_t read_some(const Buffers& buffers, error_code& error) {
        error = {};
        return read_some(buffers);
    }
    template <class Buffers, class Handler>
    void async_read_some(const Buffers& buffers, Handler handler) {
        wants_input_ = true;
        next_step_ = [this, buffers, handler = std::move(handler)]() mutable {
            handler(error_code{}, read_some(buffers));
        };
    }

    template <class Buffers>
    std::size_t write_some(const Buffers& buffers) {
        std::size_t size = 0;
        const auto end = boost::asio::buffer_sequence_end(buffers);
        for (auto each = boost::asio::buffer_sequence_begin(buffers); each != end; ++each) {
            const boost::asio::const_buffer piece = *each;
            append({static_cast<const char*>(piece.data()), piece.size()});
            size += piece.size();
        }
        return size;
    }
    template <class Buffers>
    std::size_t write_some(const Buffers& buffers, error_code& error) {
        error = {};
        return write_some(buffers);
    }
    template <class Buffers, class Handler>
    void async_write_some(const Buffers& buffers, Handler handler) {
        const std::size_t size = write_some(buffers);
        next_step_ = [size, handler = std::move(handler)]() mutable { handler(error_code{}, size); };
    }

private:
    boost::asio::io_context* context_;
    async::unique_function<void()> next_step_;
    std::string_view input_;
    std::string output_;
    bool wants_input_ = false;
    bool output_ended_ = false;
};

}  // namespace sluice::detail
