#pragma once

#include <chrono>
#include <string_view>
#include <vector>

#include <sluice/async/io_context.hpp>

namespace sluice::detail {

class connection;

/// Batches one turn of an I/O thread: all the reads, then all the protocols' work, then all the writes. A
/// system call leaves the CPU's predictors and caches cold, so work between two calls can cost several times
/// as much as the same work in a batch.
///
/// A closed connection need not be removed from the batch: the job that destroys it runs after the batch's
/// job.
class io_batch {
public:
    explicit io_batch(async::io_context& context) : context_{&context} {}

    /// Call it before each `receive`. Completes the batch early if the read buffer is nearly full.
    void make_room();
    /// Reads now, and calls `on_received` later in the turn.
    void receive(connection& from, int socket);
    /// Sends the connection's output later in the turn, and calls `on_sent`.
    void send(connection& to);
    /// Whether a read of this turn has not been given to its protocol yet, or only just.
    [[nodiscard]] bool has_read_from(const connection& peer) const noexcept;
    /// Processes the pending reads and writes now.
    void complete();

private:
    struct transfer {
        connection* peer;
        const char* bytes;
        std::ptrdiff_t result;  // A byte count, or `-errno`.
    };

    static constexpr std::size_t max_read_bytes = 65'536;
    /// After this long, finished responses are written without waiting for the batch's remaining handlers.
    static constexpr std::chrono::microseconds max_write_delay{250};

    void schedule() noexcept;
    void run();
    void write_all();

    async::io_context* context_;
    std::vector<char> room_ = std::vector<char>(2 * max_read_bytes);
    std::size_t used_ = 0;
    std::vector<transfer> reads_;
    std::vector<transfer> writes_;
    bool scheduled_ = false;
    async::detail::member_job<io_batch, &io_batch::run> job_{*this};
};

}  // namespace sluice::detail
