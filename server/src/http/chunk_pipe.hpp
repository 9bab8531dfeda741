#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <memory>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/server/detail/body_source.hpp>

namespace sluice::detail {

/// Runs the producer of a streamed response on an executor. One job makes many chunks, so that the stream
/// does not wait in the queue for each, and a chunk is passed on without waiting for the next. The job ends
/// when its time slice is over or the pipe is full, so a slow reader holds no worker.
class chunk_pipe : public std::enable_shared_from_this<chunk_pipe> {
public:
    static constexpr std::size_t max_unread_chunks = 128;
    static constexpr std::size_t max_unread_bytes = 65'536;
    static constexpr std::chrono::milliseconds time_slice{20};
    /// Chunks that follow each other within this time are gathered for as long, as each wake-up takes a
    /// switch between threads.
    static constexpr std::chrono::microseconds burst_time{200};

    chunk_pipe(async::unique_function<body_source::piece()> produce, executor& target) noexcept
        : produce_{std::move(produce)}, executor_{&target} {}

    /// For the I/O thread, within the request's scope.
    task<body_source::piece> next();

    /// For a producer that relays chunks which are made elsewhere, some at a time. A slice lasts until the
    /// last of them, as those that came after its end would wait for that one.
    static void on_relayed_chunk(bool is_last) noexcept;

private:
    static task<> run_job(std::shared_ptr<chunk_pipe> self);
    task<> wait_for_change();
    void fill(const std::stop_token& stop);
    bool make_chunk() noexcept;

    async::unique_function<body_source::piece()> produce_;
    executor* executor_;
    async::detail::wakeup changed_;

    // A ring without a lock, which the worker fills and the I/O thread empties.
    std::array<std::string, max_unread_chunks> chunks_;
    std::atomic<std::size_t> written_{0};
    std::atomic<std::size_t> read_{0};
    std::atomic<std::size_t> unread_bytes_{0};

    std::atomic<bool> is_gathering_{false};  // A timer ends the wait, so a chunk need not.

    bool is_in_burst_ = false;
    bool has_job_ = false;
    // The I/O thread reads these only while there is no job.
    bool has_ended_ = false;
    std::exception_ptr failure_;
};

}  // namespace sluice::detail
