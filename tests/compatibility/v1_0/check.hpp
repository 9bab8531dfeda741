#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <string_view>

#define CHECK(...) v1_0::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_THROWS(Error, ...) CHECK(v1_0::throws<Error>([&] { static_cast<void>(__VA_ARGS__); }))

namespace v1_0 {

/// Only a failure waits this long.
inline constexpr std::chrono::seconds patience{30};

/// A failure ends the process without unwinding, as other threads may wait for what will now never come.
inline void check(bool holds, const char* claim, const char* file, int line) {
    if (!holds) {
        std::fprintf(stderr, "%s:%d: this held in release 1.0: %s\n", file, line, claim);
        std::_Exit(1);
    }
}

template <class Error, class Action>
bool throws(Action action) {
    try {
        action();
    } catch (const Error&) {
        return true;
    }
    return false;
}

inline bool has(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

template <class T>
bool is_kept(std::promise<T>& promise) {
    return promise.get_future().wait_for(patience) == std::future_status::ready;
}

}  // namespace v1_0
