#pragma once

#include <string>
#include <string_view>
#include <system_error>

#include <boost/asio/error.hpp>

#include <sluice/async/task.hpp>

namespace sluice::async::detail {

/// Throws an error from Asio, if there is one, as a type that the caller can catch without Boost.
inline void throw_if_failed(const boost::system::error_code& error, std::string_view what) {
    if (error == boost::asio::error::operation_aborted) {
        throw cancelled{};
    }
    if (error) {
        throw std::system_error{error, std::string{what}};
    }
}

}  // namespace sluice::async::detail
