#pragma once

#include "dispatch/processes/supervisor.hpp"

namespace sluice::detail {

/// The worker processes of one executor. A thread holds one at a time, and runs its jobs there.
class process_pool final : public handler_processes {
public:
    process_pool(process_setup given, const service& served, worker_host& host);

    void start() override;
    void add_thread() override;
    void renew() override { roster.renew(); }
    void close() noexcept override { supervision.close(); }
    bool call(std::span<isolated_request> requests) override;

    /// Has the calling thread hold that process. A thread of this pool keeps it until its job has ended, and
    /// any other must call `release`.
    void hold(pooled_process& wanted);
    void release() noexcept override;

    const process_setup setup;
    const service& served;
    process_meter meter;
    process_roster roster;
    supervisor supervision;

private:
    void reserve() noexcept override;
    [[nodiscard]] bool call_in(pooled_process& process, std::span<isolated_request> requests);

    worker_host* host_;
};

}  // namespace sluice::detail
