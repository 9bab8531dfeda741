#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/executor/priority.hpp>
#include <sluice/server/http/request.hpp>

namespace sluice {

/// A fixed value, or a function that gives one for each request. That runs on the I/O thread, and may
/// throw a `problem`.
template <class T>
class per_request {
public:
    per_request() = default;
    per_request(T value)
        : compute_{[value = std::move(value)](const request&) { return value; }}, is_fixed_{true} {}
    /// For text, the function may also give an optional, where nothing counts as empty text.
    template <std::invocable<const request&> Function>
    per_request(Function function)
        : compute_{[function = std::move(function)](const request& req) { return from(function(req)); }} {}

    explicit operator bool() const noexcept { return static_cast<bool>(compute_); }
    T operator()(const request& req) const { return compute_(req); }
    /// For sluice's own use.
    [[nodiscard]] bool is_fixed() const noexcept { return is_fixed_; }

private:
    template <class Given>
    static T from(Given&& given) {
        if constexpr (std::is_same_v<T, std::string> && requires { T(given.value()); }) {
            return given.has_value() ? T(given.value()) : T();
        } else if constexpr (requires { static_cast<T>(std::forward<Given>(given)); }) {
            return static_cast<T>(std::forward<Given>(given));
        } else {
            static_assert(
                sizeof(Given) == 0,
                "this option's function returns another type than the option has. For text, return a "
                "string or an optional one; for any other optional, give a default with value_or");
            return T();
        }
    }

    std::function<T(const request&)> compute_;
    bool is_fixed_ = false;
};

/// The priority, affinity, deadline, client and weight also apply to the steps that the handler awaits. The
/// app keeps a copy.
struct route_options {
    /// Makes the route heavy: its handler runs on the executor of this name, not on an I/O thread.
    /// An empty name keeps it on the I/O threads, whatever its group says and however long it takes.
    std::optional<std::string> executor{};
    per_request<sluice::priority> priority{};
    /// Work with the same key goes to the same worker of the `sharded` backend, which this makes the default.
    /// Empty text is no key.
    per_request<std::string> affinity{};
    /// In place of the executor's `deadline_ms`; zero is none. It counts from the request's last byte.
    std::optional<std::chrono::milliseconds> deadline{};
    /// Whether it may run again after its process has died with it, or after its batch has thrown. By
    /// default, if its method is idempotent.
    std::optional<bool> idempotent{};
    /// In place of `limits.route_in_flight`.
    std::optional<std::size_t> max_in_flight{};
    /// In place of `limits.body_bytes`.
    std::optional<std::uint64_t> max_body{};

    // For the OpenAPI document.
    std::string summary{};
    std::vector<std::string> tags{};
    std::optional<bool> hidden{};

    /// Gives each request its own deadline, in place of `deadline`. Zero is none.
    per_request<std::chrono::milliseconds> deadline_for{};
    /// Who counts as one client when the workers' time is shared, such as a tenant. Without it, or for empty
    /// text, that is the `principal`, or else the address. It may be called before the body has been read.
    per_request<std::string> client{};
    /// The client's share of the workers' time, relative to the default of 1. It must be above zero, and may
    /// be called before the body has been read.
    per_request<double> weight{};
    /// Cuts off a streamed response when its producer takes longer than this for one chunk, not counting
    /// its time in an executor's queue.
    std::optional<std::chrono::milliseconds> chunk_timeout{};
    /// Whether the route's stream has no end of its own. When the server stops, an endless stream ends at
    /// once, and any other gets the grace period to finish. By default, only an event stream that is not made
    /// on an executor is endless.
    std::optional<bool> endless{};
    /// False hands the handler a compressed body as it came, with its `Content-Encoding`. True decodes it,
    /// and refuses a coding that sluice lacks. The default does the same, except that it passes an unknown
    /// coding on to a handler that reads the body only through `request::body()`.
    std::optional<bool> decode_body{};

    // More for the OpenAPI document.
    /// By default it is made from the method and the pattern, as in "getItemsById".
    std::string operation_id{};
    /// In Markdown.
    std::string description{};
    /// The media type of a successful response whose C++ type does not tell it, such as "text/event-stream".
    std::string produces{};
    /// The same for a body that is read as an `upload`, a `body_stream` or `request::body()`.
    std::string consumes{};

    /// Whether the `process` backend kills a handler that goes on once nobody waits for its answer. By
    /// default, for GET and HEAD, unless the route is not `idempotent`.
    std::optional<bool> kill_when_unwanted{};
};

inline namespace literals {

consteval std::uint64_t operator""_KiB(unsigned long long count) {
    return count << 10U;
}
consteval std::uint64_t operator""_MiB(unsigned long long count) {
    return count << 20U;
}
consteval std::uint64_t operator""_GiB(unsigned long long count) {
    return count << 30U;
}

}  // namespace literals
}  // namespace sluice
