#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace sluice {

class request;

namespace detail {
struct activity;
}

/// One part of a request's time. Parts can overlap: a step is within "run".
struct timing {
    /// "body", "queue", "run", "send", "step", "call" or "span".
    std::string_view kind;
    /// A step's executor, a call's upstream, or a span's own name. Otherwise empty.
    std::string name;
    /// From the arrival of the request's head.
    std::chrono::nanoseconds start;
    std::chrono::nanoseconds duration;
};

/// Where the request's time has gone so far, in the order in which the parts began. It has up to 128 steps,
/// calls and spans that have ended. On the request's I/O thread, it also has the steps and calls that go on.
/// Safe from any thread.
[[nodiscard]] std::vector<timing> timings(const request& req);

/// Times a piece of a request's work, until it is destroyed. That is then one of the request's `timings`, and
/// a span of its trace, which has failed if an exception destroys it. For one thread at a time, and it must
/// not outlive the request.
class trace_span {
public:
    trace_span(const request& req, std::string name);
    ~trace_span();
    trace_span(const trace_span&) = delete;
    trace_span& operator=(const trace_span&) = delete;

    /// Sets an attribute, to text, a `bool` or a number.
    template <class Value>
    void set(std::string_view name, const Value& value) {
        if constexpr (std::same_as<Value, bool>) {
            add(name, value);
        } else if constexpr (std::integral<Value>) {
            add(name, static_cast<std::int64_t>(value));
        } else if constexpr (std::floating_point<Value>) {
            add(name, static_cast<double>(value));
        } else {
            add(name, std::string{std::string_view{value}});
        }
    }

private:
    void add(std::string_view name, std::variant<std::string, std::int64_t, double, bool> value);

    const request* request_;
    int exceptions_;
    std::unique_ptr<detail::activity> activity_;
};

}  // namespace sluice
