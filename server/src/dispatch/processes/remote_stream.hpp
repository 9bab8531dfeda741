#pragma once

#include <deque>

#include "dispatch/processes/call_format.hpp"
#include "dispatch/processes/worker_call.hpp"

namespace sluice::detail {

/// The server's end of a streamed response whose producer is in a worker process. That stays parked while
/// this lives.
class remote_stream : public std::enable_shared_from_this<remote_stream> {
public:
    /// Makes it the source of the request's answer. `socket` is for a stream that is pushed.
    static void open(process_pool& pool, pooled_process& process, std::uint64_t number,
                     isolated_request& asked, body_kind kind, descriptor socket);

    remote_stream(process_pool& pool, pooled_process& process, std::uint64_t number,
                  const isolated_request& asked, descriptor socket);
    ~remote_stream();
    remote_stream(const remote_stream&) = delete;
    remote_stream& operator=(const remote_stream&) = delete;

private:
    /// For a worker thread.
    [[nodiscard]] body_source::piece pull();
    /// For the request's I/O thread.
    task<body_source::piece> receive();

    [[nodiscard]] message next_from_thread();
    task<message> next_from_loop();
    /// Adds a message to `received_`, or sets `lost_`.
    void read_next() noexcept;
    /// For a message that is no piece. Returns whether more will come, and throws what the producer has
    /// thrown.
    [[nodiscard]] bool goes_on_after(const message& last) const;

    std::shared_ptr<const void> backend_;
    process_pool* pool_;
    std::shared_ptr<pooled_process> process_;
    std::uint64_t number_;
    const request_data* request_;
    executor* runner_;
    async::duration chunk_timeout_;
    call_limits limits_;
    stop_relay relay_;

    // For the thread that holds the process.
    std::deque<message> received_;
    std::exception_ptr lost_;
    bool is_pulling_ = false;

    descriptor socket_;
    std::optional<async_link> link_;
};

}  // namespace sluice::detail
