#pragma once

#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace sluice::detail {

/// What a program has read from its settings, and from all copies of them, before they were checked. A read
/// that fails returns a fallback, and code that is given the fallback may throw. The trail lets the report of
/// that exception name the key. Safe from any thread.
class setup_trail {
public:
    void note_read(const std::string& key);
    void note_mistake(const std::string& mistake);
    /// The settings have passed their check.
    void close();

    /// The report for an exception that nothing has caught. Empty if the set-up is not to blame.
    [[nodiscard]] std::optional<std::string> explain(const std::exception_ptr& error) const;

private:
    mutable std::mutex mutex_;
    std::deque<std::string> last_keys_;
    std::vector<std::string> mistakes_;
    bool is_closed_ = false;
};

}  // namespace sluice::detail
