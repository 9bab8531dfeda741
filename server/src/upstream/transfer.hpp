#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <span>
#include <string>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/server/upstream/outgoing_request.hpp>
#include <sluice/server/upstream/upstream_error.hpp>

#include "dispatch/dispatcher.hpp"
#include "upstream/answer_decoder.hpp"
#include "upstream/upstream_settings.hpp"

namespace sluice::detail {

[[nodiscard]] constexpr bool is_success(status code) noexcept {
    return static_cast<int>(code) / 100 == 2;
}

/// What one attempt at a call is made from. All of it outlives the transfer.
struct transfer_setup {
    dispatcher* thread;
    const std::shared_ptr<const upstream_settings>* settings;
    /// It has its whole target.
    const outgoing_request* asked;
    /// Null until a redirect has led away from the upstream's own origin.
    const http_url* redirected;
    /// In place of those of `asked`.
    std::span<const field> fields;
    bool streams_answer;
};

/// One request to an upstream and its answer, however they travel. Destroying it gives them up. It belongs to
/// one I/O thread.
class transfer : public async::detail::recycled {
public:
    virtual ~transfer() = default;
    transfer(const transfer&) = delete;
    transfer& operator=(const transfer&) = delete;

    // These two throw `upstream_error`, with a text that does not yet name the call.
    /// Gives the whole answer, or only the head of a 2xx answer that is streamed.
    task<> read_answer(response& answer, async::time_point deadline);
    task<std::optional<std::string>> read_piece(async::time_point deadline);

    /// Makes it time out now. Safe from any thread.
    void cut_short() noexcept;
    [[nodiscard]] bool was_cut_short() const noexcept { return was_cut_short_; }
    [[nodiscard]] bool has_head() const noexcept { return has_head_; }

protected:
    explicit transfer(const transfer_setup& setup) noexcept;

    [[nodiscard]] const transfer_setup& setup() const noexcept { return setup_; }

    // For the derived class to report. False means that the transfer has
    // failed.
    bool take_head(const answer_head& head);
    bool take_data(std::string_view piece);
    /// With `resume_inline`, the reader runs during this call, while the body is in the CPU's cache. It may
    /// destroy the transfer.
    void take_end(bool resume_inline = false) noexcept;
    /// The place of the next part of a body whose length is known. Empty for any other.
    [[nodiscard]] std::span<char> make_room();
    /// Only the first counts.
    void fail(const upstream_error& error) noexcept;
    /// Asks for one call of `upload`.
    void ask_for_upload() noexcept;

    [[nodiscard]] bool has_input_ended() const noexcept { return has_input_ended_ || failure_; }
    /// If so, no more data should come until `on_room`.
    [[nodiscard]] bool is_buffer_full() const noexcept;

private:
    virtual void on_room() {}
    /// The next piece of a streamed request body, or nothing at its end.
    virtual void upload(std::optional<std::string>&& /*piece*/) {}

    /// Throws the failure, if there is one.
    [[nodiscard]] bool is_complete();
    [[nodiscard]] bool has_work() const noexcept;
    task<> work(async::time_point deadline);
    task<> upload_piece(async::time_point deadline);
    bool check_size(std::uint64_t size);
    bool add_to_body(std::string_view piece);
    void time_out() noexcept;

    transfer_setup setup_;
    bool buffers_whole_body_ = true;
    bool has_head_ = false;
    bool has_input_ended_ = false;
    bool wants_piece_ = false;
    std::atomic<bool> was_cut_short_{false};
    response head_;
    std::unique_ptr<answer_decoder> decoder_;
    std::string unread_;
    std::size_t length_ = 0;    // Zero unless it is known, and all is kept as it comes.
    std::size_t unfilled_ = 0;  // At the end of `unread_`.
    shared_reservation memory_;
    std::exception_ptr failure_;
    async::detail::wakeup changed_;
    async::timer deadline_;
};

}  // namespace sluice::detail
