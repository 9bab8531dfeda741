#pragma once

#include <deque>
#include <vector>

#include <boost/intrusive/list.hpp>

#include "dispatch/loop_status.hpp"

namespace sluice::detail {

class exchange;

/// The requests of one I/O thread that wait for something, by route and in the order of their arrival. No
/// metric shows a request before it ends.
class unanswered_requests {
public:
    /// It is listed until it unlinks itself.
    struct entry
        : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
        const exchange* waiting = nullptr;
    };

    void add(entry& listed, const exchange& waiting);
    /// The oldest of each route, if it has waited that long for its answer.
    [[nodiscard]] std::vector<overdue_request> older_than(async::duration age, async::time_point now) const;

private:
    std::deque<boost::intrusive::list<entry, boost::intrusive::constant_time_size<false>>> by_route_;
};

}  // namespace sluice::detail
