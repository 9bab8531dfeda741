#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include <sluice/async/detail/wakeup.hpp>

#include "upstream/call.hpp"

namespace sluice::detail {

/// Hands the pieces of a streamed answer from the call's I/O thread to a reader on any thread, one at a time.
class stream_relay {
public:
    /// For the call's thread. It owns the call until the stream has ended or is unwanted. With a request, it
    /// keeps that alive.
    [[nodiscard]] static std::shared_ptr<stream_relay> start(std::unique_ptr<call> source,
                                                             request_context* request);

    /// For the reader.
    task<std::optional<std::string>> next();
    void close() noexcept { unwanted_.request_stop(); }

private:
    static task<> pump(std::shared_ptr<stream_relay> self, std::unique_ptr<call> source);

    std::optional<request_scope> scope_;
    std::stop_source unwanted_;
    async::detail::wakeup given_;
    async::detail::wakeup taken_;
    std::string piece_;  // The reader's while `has_piece_`, and otherwise the pump's.
    std::atomic<bool> has_piece_{false};
    std::exception_ptr failure_;  // The reader's once `has_ended_`.
    std::atomic<bool> has_ended_{false};
};

}  // namespace sluice::detail
