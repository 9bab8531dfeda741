#pragma once

#include <concepts>
#include <exception>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/asio/async_result.hpp>
#include <boost/system/system_error.hpp>

#include <sluice/async/detail/asio_operation.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async {

struct use_task_t {};

/// A completion token that makes any Asio operation a `task`, which begins it when awaited:
///
///     boost::asio::ip::tcp::socket socket{async::io_context::current().asio()};
///     co_await socket.async_connect(address, use_task);
///
/// A leading error code or `std::exception_ptr` is thrown if it is set. The task gives what is left:
/// nothing, one value or a tuple. Await it inside an `io_context`, where it also resumes.
/// A stop request is a terminal cancellation, after which any failure is thrown as `cancelled`; an
/// operation that Asio cannot cancel runs to its end. One that is dropped unfinished throws `cancelled`.
/// The task belongs to that context's thread, and the operation's object and buffers must outlive it.
inline constexpr use_task_t use_task{};

namespace detail {

template <class T>
concept asio_status = std::same_as<T, boost::system::error_code> || std::same_as<T, std::error_code> ||
                      std::same_as<T, std::exception_ptr>;

[[noreturn]] inline void throw_status(const boost::system::error_code& error) {
    throw boost::system::system_error{error};
}

[[noreturn]] inline void throw_status(const std::error_code& error) {
    throw std::system_error{error};
}

[[noreturn]] inline void throw_status(const std::exception_ptr& error) {
    std::rethrow_exception(error);
}

/// Turns the arguments of a completion handler into the result of a task. The types are spelt out, not
/// deduced, as Asio also instantiates this for overloads that it then rejects.
template <class... Values>
struct asio_result {
    using type = std::conditional_t<sizeof...(Values) == 0, void, std::tuple<Values...>>;
    static type from(bool, Values... values) { return type(std::move(values)...); }
};

template <class Value>
    requires(!asio_status<Value>)
struct asio_result<Value> {
    using type = Value;
    static type from(bool, Value value) { return value; }
};

template <asio_status Status, class... Values>
struct asio_result<Status, Values...> {
    using type = typename asio_result<Values...>::type;
    static type from(bool interrupted, const Status& status, Values... values) {
        if (status && interrupted) {
            throw cancelled{};
        }
        if (status) {
            throw_status(status);
        }
        return asio_result<Values...>::from(interrupted, std::move(values)...);
    }
};

template <class... Values>
using asio_task = task<typename asio_result<Values...>::type>;

template <class... Values>
asio_task<Values...> await_asio(typename asio_operation<Values...>::starter start) {
    asio_operation<Values...> wait{std::move(start)};
    auto completion = co_await wait;
    co_return std::apply(
        [&](Values&... values) {
            return asio_result<Values...>::from(wait.interrupted(), std::move(values)...);
        },
        completion);
}

}  // namespace detail
}  // namespace sluice::async

template <class Result, class... Values>
class boost::asio::async_result<sluice::async::use_task_t, Result(Values...)> {
public:
    using return_type = sluice::async::detail::asio_task<std::decay_t<Values>...>;

    template <class Initiation, class... Args>
    static return_type initiate(Initiation initiation, sluice::async::use_task_t, Args... args) {
        auto start = [initiation = std::move(initiation), ... args = std::move(args)](auto handler) mutable {
            std::move(initiation)(std::move(handler), std::move(args)...);
        };
        return sluice::async::detail::await_asio<std::decay_t<Values>...>(std::move(start));
    }
};

namespace sluice {
using async::use_task;
}  // namespace sluice
