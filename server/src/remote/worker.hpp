#pragma once

#include <list>
#include <map>
#include <thread>

#include <sluice/executor/detail/remote.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/request_source.hpp"

namespace sluice::detail {

using job_sources = std::map<std::string, std::shared_ptr<job_source>>;

/// Runs the jobs that come as bytes: those of a worker process, and background jobs. Each becomes an exchange
/// that starts at its endpoint, and one thread does what an I/O thread does for a request.
class worker final : public request_source {
public:
    /// `sources` are by executor, where an empty name stands for any. One of their threads calls `on_ready`
    /// once all can be reached.
    worker(const service& served, job_sources sources, async::manual_clock* clock,
           async::unique_function<void()> on_ready);
    ~worker() override;

    void accept() override;
    void drain(async::unique_function<void()> on_done) override;
    void abort() override;
    void join() noexcept override;

private:
    class remote_call;

    void serve(const std::string& executor, const std::shared_ptr<leased_job>& job);

    async::io_context context_;
    dispatcher dispatcher_;
    std::map<std::string, const route*> routes_;
    job_sources sources_;
    std::list<remote_call> calls_;
    bool aborted_ = false;
    std::atomic<std::size_t> unready_;
    std::atomic<std::size_t> undrained_;
    async::unique_function<void()> on_ready_;
    async::unique_function<void()> on_drained_;
    std::thread thread_;
};

}  // namespace sluice::detail
