#pragma once

#include <functional>
#include <optional>
#include <thread>

#include <sluice/text/detail/from_chars.hpp>

#include "redis/queue_settings.hpp"

namespace sluice::detail::redis {

/// One thread's session with an executor's queue, and what that thread has seen of Redis's health.
class queue_link {
public:
    /// `settings` must outlive it.
    queue_link(const queue_settings& settings, std::string process);

    session* operator->() const noexcept { return session_.get(); }
    [[nodiscard]] call_reply call(std::string_view operation, std::vector<std::string_view> arguments);

    /// Whether the call is done. Logs when a spell of failures begins, changes its cause, and ends.
    bool check(const call_reply& reply);
    /// How long the present spell of failures has lasted.
    [[nodiscard]] std::chrono::steady_clock::duration failing_for() const noexcept;

private:
    const queue_settings* settings_;
    std::unique_ptr<session> session_;
    std::string complaint_;
    std::optional<std::chrono::steady_clock::time_point> failing_since_;
};

/// Starts a thread that has a link of its own. `settings` must outlive it.
[[nodiscard]] std::jthread start_linked(const queue_settings& settings, std::string process,
                                        std::function<void(queue_link&, const std::stop_token&)> run);

/// For a word of a reply. Zero if it is no number.
template <class Number, class... Base>
[[nodiscard]] Number number_from(std::string_view word, Base... base) noexcept {
    Number number{};
    number_from_chars(word.data(), word.data() + word.size(), number, base...);
    return number;
}

/// Keeps a loop that has just failed from spinning.
void pause_after_failure(const std::stop_token& stop);

}  // namespace sluice::detail::redis
