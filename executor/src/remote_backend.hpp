#pragma once

#include <sluice/executor/backend.hpp>
#include <sluice/executor/detail/remote.hpp>

#include "claim.hpp"

namespace sluice::detail {

/// A backend whose workers are other processes, so that it turns each ticket into a parcel.
class remote_backend : public backend {
public:
    void submit(ticket work) final {
        const std::shared_ptr<claim> accepted = std::move(work.claim_);
        if (std::optional<parcel> packed = accepted->pack(max_bytes())) {
            send(accepted, std::move(*packed), accepted->time_allowed());
        } else {
            accepted->revoke(job_end::unsendable);
        }
    }

    /// Has the job ended through its claim, whatever happens. It must not block.
    virtual void send(const std::shared_ptr<claim>& accepted, parcel contents,
                      std::optional<async::duration> time_left) = 0;
    /// Nobody waits for the job any more. If it has begun, this finishes it. It must not block.
    virtual void recall(claim& accepted) noexcept = 0;
    /// The most bytes of a parcel.
    [[nodiscard]] virtual std::size_t max_bytes() const noexcept = 0;
    /// The name of the executor for the jobs that no worker can be found for. Empty if there is none.
    [[nodiscard]] virtual const std::string& fallback() const noexcept = 0;
    /// The other end, for a worker process. This backend is then never started.
    [[nodiscard]] virtual std::unique_ptr<job_source> make_source() const = 0;
};

}  // namespace sluice::detail
