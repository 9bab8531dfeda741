#pragma once

#include <list>
#include <mutex>

#include <sluice/async/detail/thread_role.hpp>

#include "upstream/call_source.hpp"
#include "upstream/transfer.hpp"

namespace sluice::detail {

/// An upstream's calls that hold something scarce: a worker, or a slot while most are taken. Those that take
/// far longer than usual must make way for other work. Safe from any thread.
class overdue_calls {
public:
    struct call {
        call_source source;
        async::time_point overdue_at;
        transfer* sent;
        /// Null unless it holds a worker of this executor.
        const executor* workers;
        /// Equal for the calls that hold the same worker.
        const void* worker;
    };

    /// Lists a call for as long as it lives, which its transfer must outlast.
    class listing {
    public:
        listing(overdue_calls& all, const call& listed);
        ~listing();
        listing(const listing&) = delete;
        listing& operator=(const listing&) = delete;

        /// Whether older calls that are overdue hold that many other workers of its executor.
        [[nodiscard]] bool is_beyond(std::size_t workers, async::time_point now) const;

    private:
        overdue_calls* all_;
        std::list<call>::const_iterator own_;
    };

    /// Cuts an overdue call short, if one other client or one other path has more than `allowed` of them.
    [[nodiscard]] bool make_way_for(const call_source& newcomer, std::size_t allowed, async::time_point now);

private:
    async::detail::checked_mutex mutex_;
    std::list<call> calls_;  // The oldest first.
};

}  // namespace sluice::detail
