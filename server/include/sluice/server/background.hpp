#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <sluice/server/detail/handler.hpp>
#include <sluice/server/http/request.hpp>
#include <sluice/server/job_list.hpp>
#include <sluice/server/routing/route_options.hpp>

namespace sluice {

struct background_options {
    /// Makes a job only of a request with `Prefer: respond-async`, and serves any other as a heavy route
    /// does.
    bool on_request = false;
    /// Where clients find the jobs, below the prefix of the route's group.
    std::string path = "/jobs";
    /// For an idempotent route, in place of `jobs.max_attempts` and `jobs.retry_pause_ms`.
    std::optional<int> max_attempts{};
    std::optional<std::chrono::milliseconds> retry_pause{};
    /// When the job may start. By default, at once.
    per_request<std::chrono::system_clock::time_point> not_before{};
    /// Text of up to 4 KiB that is stored with the job, for `on_end` and for code that lists jobs.
    per_request<std::string> note{};
    /// Called at least once when a job has ended, in any state, even if the process dies. If it throws, it is
    /// called again later. It runs on threads of its own, several at once, and may block.
    std::function<void(const job_info&)> on_end{};
};

/// A request that code makes into a job: see `app::submit`.
struct job_request {
    std::string method = "POST";
    /// The path of a background route, and any query.
    std::string target{};
    std::string body{};
    text_pairs headers{{"Content-Type", "application/json"}};
    /// The `principal` that the handler sees, and that alone can see the job. Empty for none.
    std::string principal{};
    /// When it may start. By default, as its route says.
    std::optional<std::chrono::system_clock::time_point> not_before{};
};

/// An argument: the job that the handler is running. Outside a job, the id is empty.
struct current_job {
    std::string id;
    /// From 1.
    int attempt = 0;

    [[nodiscard]] static current_job from_request(const request& req);
    /// For sluice's own use.
    [[nodiscard]] std::string to_bytes() const;
    [[nodiscard]] static current_job from_bytes(std::string_view bytes);
};

namespace detail {

/// What a background route has beside its handler.
struct background_handler {
    /// Makes the handler's arguments and drops them, so that it throws what they throw.
    void (*check)(const request&) = nullptr;
    background_options options;
    /// Describes the handler without its result, which a submission does not give.
    void (*describe_arguments)(route_description&) = nullptr;
};

template <class... Parameters>
background_handler make_background_handler(background_options options, type_list<Parameters...>) {
    background_handler made{.options = std::move(options)};
    if constexpr ((known_argument<Parameters> && ...)) {  // If not, `make_handler` reports it.
        made.check = [](const request& req) { const arguments<Parameters...> checked{req}; };
        made.describe_arguments = describe_handler<response, Parameters...>;
    }
    return made;
}

}  // namespace detail

/// An argument: how a job tells its clients how far it has come. Outside a job it does nothing. It is cheap,
/// safe from any thread, and valid as long as the request is.
class progress {
public:
    [[nodiscard]] static progress from_request(const request& req) noexcept;

    /// From 0 to 1. A value beyond those counts as the nearer one.
    void report(double done) const noexcept;

private:
    explicit progress(std::atomic<double>* shown) noexcept : shown_{shown} {}

    std::atomic<double>* shown_;
};

/// Makes the handler of a heavy route a background job. The route stores the request and answers 202, and the
/// handler runs later, perhaps in another process. Its arguments are made twice: first to check them.
template <class Function>
class background {
public:
    explicit background(Function function) : background{{}, std::move(function)} {}
    background(background_options options, Function function)
        : options_{std::move(options)}, function_{std::move(function)} {}

    /// For sluice's own use.
    [[nodiscard]] detail::handler as_handler() && {
        static_assert(!detail::makes_own_handler<Function>,
                      "background() takes a function, which cannot be batched or cached");
        detail::handler made = detail::make_handler(std::move(function_));
        if constexpr (detail::has_signature<Function>) {
            made.background = std::make_shared<const detail::background_handler>(
                detail::make_background_handler(std::move(options_), detail::parameter_list<Function>{}));
        }
        return made;
    }

private:
    background_options options_;
    Function function_;
};

template <class Function>
inline constexpr bool detail::makes_own_handler<background<Function>> = true;

}  // namespace sluice
