#pragma once

#include <stop_token>

#include <sluice/server/request.hpp>

namespace sluice {

/// How a handler's argument of type `T` is made. To add a kind, give the type a static member
/// `T from_request(const request&)`, or specialise this. It is called on the thread that runs the handler,
/// and may throw a `problem`.
template <class T>
struct argument {
    static T from_request(const request& req)
        requires requires { T::from_request(req); }
    {
        return T::from_request(req);
    }
};

template <>
struct argument<request> {
    static const request& from_request(const request& req) noexcept { return req; }
};

template <>
struct argument<std::stop_token> {
    static std::stop_token from_request(const request& req) noexcept { return req.stop_token(); }
};

}  // namespace sluice
