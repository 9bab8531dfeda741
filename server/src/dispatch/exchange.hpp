#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/job.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/responder.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {

/// One request on its way from a protocol to a handler, and its answer on the way back. It belongs to
/// its I/O thread, and lives until the protocol has let go and the handler has ended.
class exchange final : public request_data, private job {
public:
    explicit exchange(dispatcher& owner) noexcept : job{owner.context()}, owner_{&owner} {}

    /// Routes a request whose head is filled in. `body_length` is empty if it is not known yet.
    void begin(responder& client, std::optional<std::uint64_t> body_length);
    void add_body(std::string_view piece);
    void end_body();
    /// Answers a request that the protocol cannot go on reading, begun or not.
    void fail(responder& client, const problem& why);

    void clear() noexcept;

private:
    friend exchange_release;

    /// Keeps the exchange from ending.
    struct let_go {
        void operator()(exchange* held) const noexcept;
    };
    using hold = std::unique_ptr<exchange, let_go>;

    [[nodiscard]] hold keep() noexcept;
    void release() noexcept;

    [[gnu::cold, gnu::noinline]] void answer_unrouted();
    [[nodiscard]] std::uint64_t body_limit() const noexcept;
    [[gnu::cold, gnu::noinline]] void refuse_large_body();
    void invoke();
    void invoke_for_later();
    [[nodiscard]] response call_plain() noexcept;
    task<response> call_coroutine();
    task<> answer_from_coroutine(hold);
    task<> work_in_coroutine();
    [[gnu::cold, gnu::noinline]] [[nodiscard]] response answer_for_exception() const noexcept;
    void conclude(response&& answer);

    void work() noexcept override;
    void on_end(job_end how) override;

    dispatcher* owner_;
    responder* client_ = nullptr;
    int holds_ = 1;
    bool concluded_ = false;
    std::stop_source stop_{std::nostopstate};
    hold held_by_job_;
    std::optional<response> worked_;
};

}  // namespace sluice::detail
