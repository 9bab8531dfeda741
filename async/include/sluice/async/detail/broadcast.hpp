#pragma once

#include <cstddef>
#include <memory>

#include <sluice/async/task.hpp>

namespace sluice::async::detail {

class mailbox;
class message_log;

struct mailbox_release {
    void operator()(mailbox* box) const noexcept;
};

/// Destroying the handle unsubscribes.
using mailbox_handle = std::unique_ptr<mailbox, mailbox_release>;

/// Null once no more will come.
task<std::shared_ptr<const void>> receive(mailbox& box);
bool has_lagged(mailbox& box);

/// A type-erased `topic`.
class broadcast {
public:
    broadcast();
    ~broadcast();
    broadcast(const broadcast&) = delete;
    broadcast& operator=(const broadcast&) = delete;

    void publish(const std::shared_ptr<const void>& message);
    [[nodiscard]] mailbox_handle subscribe(std::size_t capacity);

private:
    std::shared_ptr<message_log> log_;
};

}  // namespace sluice::async::detail
