#pragma once

#include <memory>
#include <string>
#include <utility>

#include <sluice/server/detail/handler.hpp>

namespace sluice::detail {

/// What a background route has beside its handler.
struct background_handler {
    /// Makes the handler's arguments and drops them, so that it throws what they throw.
    void (*check)(const request&) = nullptr;
    bool on_request = false;
    std::string path;
};

template <class... Parameters>
auto argument_check(type_list<Parameters...>) -> void (*)(const request&) {
    if constexpr ((known_argument<Parameters> && ...)) {
        return [](const request& req) { const arguments<Parameters...> made{req}; };
    } else {
        return nullptr;  // `make_handler` reports it.
    }
}

template <class Function>
handler make_background_handler(Function function, bool on_request, std::string path) {
    static_assert(!makes_own_handler<Function>,
                  "background() takes a function, which cannot be batched or cached");
    handler made = make_handler(std::move(function));
    if constexpr (has_signature<Function>) {
        made.background = std::make_shared<const background_handler>(
            background_handler{argument_check(parameter_list<Function>{}), on_request, std::move(path)});
    }
    return made;
}

}  // namespace sluice::detail
