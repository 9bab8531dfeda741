#pragma once

#include <list>
#include <mutex>

#include <sluice/async/detail/thread_role.hpp>

#include "upstream/call_source.hpp"
#include "upstream/transfer.hpp"

namespace sluice::detail {

/// An app's calls that hold something scarce: a worker, or a slot while most are taken. Those that take
/// far longer than usual must make way for other work. Safe from any thread.
class overdue_calls {
public:
    struct call {
        const void* upstream;
        call_source source;
        async::time_point overdue_at;
        /// Null while it waits for a slot.
        transfer* sent;
        /// Null unless it holds a worker of this executor.
        const executor* workers;
        /// Equal for the calls that hold the same worker.
        const void* worker;

        [[nodiscard]] bool is_overdue(async::time_point now) const noexcept {
            return overdue_at <= now && !(sent && sent->was_cut_short());
        }
    };

    /// Lists a call for as long as it lives, which its transfer must outlast.
    class listing {
    public:
        listing(overdue_calls& all, const call& listed);
        ~listing();
        listing(const listing&) = delete;
        listing& operator=(const listing&) = delete;

        /// Whether it is overdue, and older calls that are overdue too hold that many other workers of its
        /// executor.
        [[nodiscard]] bool exceeds_worker_quota(std::size_t workers, async::time_point now) const;

    private:
        overdue_calls* all_;
        std::list<call>::const_iterator own_;
    };

    /// Cuts an overdue call to that upstream short, if one other client or one other path has more than
    /// `allowed` of them.
    [[nodiscard]] bool preempt_for(const void* upstream, const call_source& newcomer, std::size_t allowed,
                                   async::time_point now);

private:
    async::detail::checked_mutex mutex_;
    std::list<call> calls_;  // The oldest first.
};

}  // namespace sluice::detail
