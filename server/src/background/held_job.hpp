#pragma once

#include <memory>
#include <optional>

#include "background/job_files.hpp"
#include "dispatch/remote/stored_job.hpp"
#include "dispatch/service.hpp"

namespace sluice::detail::jobs {

/// One attempt, as the thread that runs it sees it. It turns the handler's response into the attempt's end.
class held_job final : public stored_job, public std::enable_shared_from_this<held_job> {
public:
    /// What all attempts of one route have in common. It must outlive them.
    struct route_context {
        const job_settings* settings;
        const service* served;
        const background_options* options;
        /// Null if the store has no folder.
        job_files* files;
    };

    /// `on_end` is called once, and `on_gone` after it. Either may be on any thread.
    held_job(const route_context& context, taken_job job, async::unique_function<void(attempt_end)> on_end,
             async::unique_function<void()> on_gone);
    ~held_job() override;
    held_job(const held_job&) = delete;
    held_job& operator=(const held_job&) = delete;

    [[nodiscard]] bool add_piece(std::string_view piece) override;
    void finish(response made) override;
    void start_over() noexcept override;
    void answer(std::string bytes) override;
    void expire() override { end({}); }
    void reject(const std::string& why) override;

private:
    [[nodiscard]] attempt which() const { return {identity.id, identity.attempt}; }
    void end_with(status code, std::string stored);
    /// Nothing if that was the last attempt.
    [[nodiscard]] std::optional<std::chrono::milliseconds> pause_before_retry() const noexcept;
    /// Only the first call counts.
    void end(attempt_end outcome);

    route_context context_;
    async::unique_function<void(attempt_end)> on_end_;
    async::unique_function<void()> on_gone_;
    shared_reservation memory_;
    // The result's body is in one of these.
    std::string pieces_;
    std::optional<job_files::writer> file_;
};

}  // namespace sluice::detail::jobs
