#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <sluice/async/clock.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/executor/priority.hpp>

// Work that is done in another process.

namespace sluice::detail {

/// A job as it travels: what to call, and with what.
struct parcel {
    std::string name;
    std::string bytes;
    /// Whether it may run again after its worker has died.
    bool repeatable = false;
};

/// A job that a worker process has taken. It counts as a busy thread until it is destroyed. If it has had no
/// answer by then, it is left for another worker. Safe from any thread.
class taken_job {
public:
    virtual ~taken_job() = default;

    virtual void answer(std::string bytes) = 0;
    /// It was not run, as it could not finish in time.
    virtual void expire() = 0;
    /// It cannot be done. The client is told why.
    virtual void reject(const std::string& why) = 0;

    parcel contents;
    priority level = priority::normal;
    std::optional<async::duration> time_left;
    /// Set once nobody waits for it any more.
    std::stop_token unwanted;
};

/// Where a worker process gets the jobs of one executor. It makes each call on a thread of its own.
class job_source {
public:
    virtual ~job_source() = default;

    /// `on_ready` is called once, when front processes can first see this worker.
    virtual void start(async::unique_function<void(std::shared_ptr<taken_job>)> on_job,
                       async::unique_function<void()> on_ready) = 0;
    /// Takes no more, and calls `on_done` once those that it has taken are gone, and their answers sent.
    virtual void drain(async::unique_function<void()> on_done) = 0;
};

}  // namespace sluice::detail
